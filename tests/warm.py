"""A stand-in for `python -m` that starts with the large libraries imported.

Tests start the product hundreds of times, and each start is several processes that would spend most
of their time importing. `python warm.py FOLDER` imports the libraries once, and writes the program
FOLDER/python. That has the server fork, and the fork takes over its arguments, environment and open
files. Nothing of dss_core is imported ahead. Signals, limits and PYTHONPATH do not reach the fork,
so tests of those start the real Python.
"""

import marshal
import os
import socket
import sys

# Not Open3D, whose threads do not survive a fork.
LIBRARIES = "cv2 hydra jinja2 numba PIL.Image scipy.io scipy.spatial snakemake.cli trimesh zarr"
_MOST_BYTES = 1 << 17
_MOST_FILES = 32


def connection():
    return socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)


def ask(address):
    """Have a fork do what this process was started for, and end as it does."""
    if "-m" not in sys.argv:
        os.execv(sys.executable, [sys.executable, *sys.argv[1:]])
    listed = os.listdir("/proc/self/fd")  # noqa: PTH208 (pathlib is slow to import)
    files = [int(name) for name in listed if os.path.exists(f"/proc/self/fd/{name}")]  # noqa: PTH110
    request = (sys.argv[1:], dict(os.environ), os.getcwd(), files)  # noqa: PTH109
    with connection() as server:
        server.connect(address)
        socket.send_fds(server, [marshal.dumps(request)], files)
        sys.exit(server.recv(1)[0])


def become(request, received):
    """Take the place of the process that asked."""
    import atexit
    import fcntl
    import runpy
    import threading

    arguments, environment, folder, files = request
    aside = [fcntl.fcntl(file, fcntl.F_DUPFD, max(files) + 1) for file in received]
    for file in received:
        os.close(file)
    for file, number in zip(aside, files, strict=True):
        os.dup2(file, number)
        os.close(file)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    del sys.path[0]
    sys.orig_argv = [sys.executable, *arguments]
    sys.argv = arguments[arguments.index("-m") + 1 :]
    try:
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
        sys.exit()
    except SystemExit as end:
        # As Python ends, but without taking every library apart.
        threading._shutdown()
        atexit._run_exitfuncs()
        sys.stdout.flush()
        os._exit(end.code or 0)


def serve(folder):
    import gc
    import importlib
    import signal
    from contextlib import suppress
    from pathlib import Path

    for name in LIBRARIES.split():
        importlib.import_module(name)
    sys.modules["numba"].njit(lambda: 0)()  # which loads its compiler
    gc.freeze()

    address = f"{folder}/socket"
    listener = connection()
    listener.bind(address)
    listener.listen()
    program = Path(folder, "python")
    start = f"import sys; sys.path.append({str(Path(__file__).parent)!r}); import warm"
    program.write_text(f"#!{sys.executable} -IS\n{start}; warm.ask({address!r})\n")
    program.chmod(0o755)
    sys.executable = str(program)
    print("ready", flush=True)

    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # leaves no zombies
    while True:
        client, _ = listener.accept()
        if not os.fork():
            break
        client.close()
    listener.close()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    request, received, _, _ = socket.recv_fds(client, _MOST_BYTES, _MOST_FILES)
    if worker := os.fork():
        for file in received:
            os.close(file)
        status = os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1])
        with suppress(BrokenPipeError):  # the process that asked was killed
            client.send(bytes([status % 256]))
        os._exit(0)
    client.close()
    become(marshal.loads(request), received)


if __name__ == "__main__":
    serve(sys.argv[1])
