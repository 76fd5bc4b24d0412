"""`python -m dss_core` is the `dss` command."""

import sys

from dss_core.cli.main import main

sys.exit(main())
