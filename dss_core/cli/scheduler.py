"""The Snakemake that `dss run` starts. It is told its folder and arguments once it has imported."""

import os
import sys

from dss_core import startup
from dss_core.cli import lifeline

if __name__ == "__main__":
    startup.skip_last_collection()
    with startup.without_garbage_collection():
        from snakemake.cli import main
    folder, sys.argv[1:] = lifeline.await_command()
    os.chdir(folder)
    main()
