import socket
import subprocess
import sys
from pathlib import Path

from simulation.rig import PORTS_IN_A_BLOCK, free_port

COUNT = PORTS_IN_A_BLOCK + 1


def test_no_port_is_given_twice_even_to_another_process():
    own = [free_port() for _ in range(COUNT)]
    code = f"from simulation.rig import free_port; print(*(free_port() for _ in range({COUNT})))"
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parents[2])
    others = list(map(int, printed.split()))
    assert len({*own, *others}) == 2 * COUNT


def test_a_port_that_another_program_has_is_passed_over():
    while (port := free_port()) % PORTS_IN_A_BLOCK == PORTS_IN_A_BLOCK - 1:
        pass
    with socket.create_server(("127.0.0.1", port + 1)):
        assert free_port() != port + 1
