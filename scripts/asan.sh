#!/usr/bin/env bash
# Runs the extension's tests under AddressSanitizer, on a build of their own. Needs `make install`.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

.venv/bin/python -m venv --without-pip "$work/env"
CXXFLAGS="-fsanitize=address -fno-omit-frame-pointer -g" CUDAARCHS=90 \
  .venv/bin/pip wheel --quiet --no-deps --no-build-isolation --wheel-dir "$work" .
.venv/bin/pip --python "$work/env/bin/python" install --quiet --no-deps "$work"/*.whl
# Borrows the dependencies, but not the editable install beside them.
echo "$PWD"/.venv/lib/*/site-packages > "$(echo "$work"/env/lib/*/site-packages)/borrowed.pth"
nm -D "$work"/env/lib/*/site-packages/dss_core/tsdf/_native*.so | grep -c __asan_report > /dev/null

repository=$PWD
cd "$work"
LD_PRELOAD="$(c++ -print-file-name=libasan.so) $(c++ -print-file-name=libstdc++.so)" \
  ASAN_OPTIONS=detect_leaks=0 env/bin/python -m pytest -q -p no:cacheprovider \
  "$repository/tests/test_tsdf.py" "$repository/tests/test_hostile_files.py" "$@"
