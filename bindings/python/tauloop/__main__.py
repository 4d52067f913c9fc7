"""The tauloop command, with every model back end, own samplers and Ray."""

import os
import ssl
import sys

from . import _command


def main() -> int:
    # The wheel's libcurl looks for certificates where the system that built it keeps them.
    if certificates := ssl.get_default_verify_paths().cafile:
        os.environ.setdefault("REQUESTS_CA_BUNDLE", certificates)
    return _command.run([os.fsencode(argument) for argument in sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
