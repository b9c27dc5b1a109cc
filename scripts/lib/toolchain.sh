# shellcheck shell=bash
# Sourced by the scripts. Answers --help, sets $root and $toolchain, and installs the toolchain.

root="$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd -P)"
mkdir -p "$root/.cache"
# Resolved, because a conda environment records its own path and checkouts may share a cache.
cache="$(cd "$root/.cache" && pwd -P)"
toolchain="$cache/toolchain"

die() {
  echo "${0##*/}: $*" >&2
  exit 1
}

toolchain_pins() { sed -n 's/^ *- *\([^ =]*=[^ ]*\).*/\1/p' "$root/environment.yml"; }

toolchain_is_current() {
  local pin records
  for pin in $(toolchain_pins); do
    records=("$toolchain/conda-meta/${pin/=/-}"-*.json)
    [[ -f ${records[0]} ]] || return 1
  done
}

install_with_rattler() {
  local packages="$cache/rattler"
  [[ -d $packages/rattler ]] ||
    python3 -m pip install --quiet --only-binary :all: --target "$packages" py-rattler==0.28.0 \
      >/dev/null 2>&1 ||
    die "the toolchain comes from conda-forge: install micromamba, mamba or conda and run this again"
  PYTHONPATH="$packages" python3 "$root/scripts/lib/rattler_install.py" "$toolchain" "$@"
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
    flock 9
    toolchain_is_current || install_toolchain
  ) 9>"$cache/toolchain.lock"
  toolchain_is_current || die "$toolchain does not match environment.yml: remove it and try again"
fi
