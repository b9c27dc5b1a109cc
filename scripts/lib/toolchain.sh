# shellcheck shell=bash
# Sourced by the scripts. Answers --help, sets $root, $toolchain and $build_cache, and installs the
# toolchain.

root="$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd -P)"
mkdir -p "$root/.cache"
# Resolved, because a conda environment records its own path and checkouts may share a cache.
cache="$(cd "$root/.cache" && pwd -P)"
toolchain="$cache/toolchain"
# Compiled files and clang-tidy's results are named by their contents, so they outlive a checkout.
build_cache="${XDG_CACHE_HOME:-${HOME:-$cache}/.cache}/vramshim-build"
mkdir -p "$build_cache" 2>/dev/null || build_cache="$cache"

die() {
  echo "${0##*/}: $*" >&2
  exit 1
}

# Waits for the lock on a descriptor. Lustre and NFS can be mounted without locks.
lock() { flock "$1" 2>/dev/null || true; }

toolchain_pins() { sed -n 's/^ *- *\([^ =]*=[^ ]*\).*/\1/p' "$root/environment.yml"; }

toolchain_is_current() {
  local pin records
  for pin in $(toolchain_pins); do
    records=("$toolchain/conda-meta/${pin/=/-}"-*.json)
    [[ -f ${records[0]} ]] || return 1
  done
}

# On RHEL 8 and its relatives, python3 is 3.6 and any later one has a longer name.
recent_python() {
  local name
  for name in python3 python python3.{15,14,13,12,11,10,9}; do
    if "$name" -c 'import sys; sys.exit(sys.version_info < (3, 9))' 2>/dev/null; then
      echo "$name"
      return
    fi
  done
  return 1
}

install_with_rattler() {
  local python installer packages="$cache/rattler"
  local remedy="install micromamba, mamba or conda and run this again"
  python="$(recent_python)" ||
    die "the toolchain comes from conda-forge, and there is no Python 3.9 or later: $remedy"
  if ! PYTHONPATH="$packages" "$python" -S -c 'import rattler' 2>/dev/null; then
    installer=("$python" -m pip install --no-user)
    # An environment that uv made has no pip.
    if ! "$python" -m pip --version >/dev/null 2>&1 && type -P uv >/dev/null; then
      installer=(uv pip install --python "$python")
    fi
    rm -rf "$packages"
    # The latest of these needs Python 3.10.
    "${installer[@]}" --quiet --only-binary :all: --target "$packages" \
      'py-rattler>=0.22,<=0.28.0' >&2 ||
      die "the toolchain comes from conda-forge, and pip could not install py-rattler: $remedy"
  fi
  PYTHONPATH="$packages" "$python" "$root/scripts/lib/rattler_install.py" "$toolchain" "$@" ||
    die "the toolchain could not be installed from conda-forge: check the network, or $remedy"
}

# An existing toolchain is changed in place, so only the packages whose pins moved are fetched.
install_toolchain() {
  local pins conda verb=create
  mapfile -t pins < <(toolchain_pins)
  [[ ! -d $toolchain/conda-meta ]] || verb=install
  echo "Installing the toolchain into $toolchain" >&2
  if conda="$(type -P micromamba || type -P mamba || type -P conda)"; then
    "$conda" "$verb" --yes --quiet --prefix "$toolchain" \
      --override-channels --channel conda-forge "${pins[@]}" >&2
  else
    install_with_rattler "${pins[@]}"
  fi
}

# A script's opening comment is its help.
if [[ ${1:-} == -h || ${1:-} == --help ]]; then
  sed -n '2,/^[^#]/s/^# \?//p' "$0"
  exit 0
fi

[[ $(uname -sm) == "Linux x86_64" ]] ||
  die "the pinned toolchain is for x86-64 Linux: elsewhere, build with plain CMake"
if ! toolchain_is_current; then
  (
    lock 9
    toolchain_is_current || install_toolchain
  ) 9>"$cache/toolchain.lock"
  toolchain_is_current || die "$toolchain does not match environment.yml: remove it and try again"
fi
