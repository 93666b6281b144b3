"""`python -m gazed`."""

import sys

if not sys.flags.safe_path:
    # The working directory, which others may write to. Child processes are given this path too.
    del sys.path[0]

from gazed.cli.main import main

sys.exit(main())
