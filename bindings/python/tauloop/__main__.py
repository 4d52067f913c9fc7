"""The tauloop command, with every model back end, own samplers and Ray."""

import os
import sys

from . import _command


def main() -> int:
    return _command.run([os.fsencode(argument) for argument in sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
