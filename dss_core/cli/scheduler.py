"""The Snakemake that `dss run` starts. It is told its folder and arguments once it has imported."""

import os
import signal
import sys

from dss_core import startup
from dss_core.cli import lifeline

if __name__ == "__main__":
    # The lifeline stops Snakemake by this signal, which a shell's background jobs would ignore.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    startup.skip_last_collection()
    with startup.without_garbage_collection():
        from dss_core.engine import job_server

        job_server.start()
        from snakemake.cli import main
    folder, sys.argv[1:] = lifeline.await_command()
    os.chdir(folder)
    main()
