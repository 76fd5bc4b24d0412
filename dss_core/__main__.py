"""`python -m dss_core` is the `dss` command."""

import sys

from dss_core.pipeline.cli import main

sys.exit(main())
