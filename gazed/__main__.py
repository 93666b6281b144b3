"""`python -m gazed`."""

import sys

from gazed.cli.main import main

sys.exit(main())
