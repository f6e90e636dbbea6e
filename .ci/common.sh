# shellcheck shell=bash
# Every script of this folder starts by reading this file.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# .ci/install puts here the programs that the machine lacks.
tools=$PWD/.tools
export PATH="$tools/uv/bin:$PATH:$tools/firefox/bin"

# The checks start Python many times, and cached bytecode makes each start shorter.
unset PYTHONDONTWRITEBYTECODE

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# The real data sets are not in the repository. Their tests skip when this variable is not set.
if [ -z "${SEUIL_TEST_DATA:-}" ] && [ -d ../shared/data ]; then
  export SEUIL_TEST_DATA=$PWD/../shared/data
fi

step() { printf '\n== %s (at %d s)\n' "$*" "$SECONDS"; }

# from_conda FOLDER PACKAGE...
from_conda() {
  if ! command -v micromamba >/dev/null; then
    echo "Install micromamba: it provides Firefox and the newest Python." >&2
    exit 1
  fi
  micromamba create --quiet --yes --channel conda-forge --prefix "$@" >/dev/null
}
