# Installs what the other scripts need. Source it; it changes to the project's root.
# shellcheck shell=bash

cd "$(dirname "${BASH_SOURCE[0]}")/../.." || exit

CACHE_DIR=${XDG_CACHE_HOME:-$HOME/.cache}/opserve
EXPORTED_MODELS=$CACHE_DIR/models
export PATH="$PATH:$CACHE_DIR/bin"

# Installs those of the named Debian packages that are missing.
install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "No apt-get here; install the equivalents of these by hand: $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package; do
    if [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) != installed ]]; then
      missing+=("$package")
    fi
  done
  ((${#missing[@]} > 0)) || return 0
  echo "Installing: ${missing[*]}" >&2
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# Installs the packages of the named lists in scripts/packages/.
install_lists() {
  local list packages=()
  for list; do
    mapfile -t -O "${#packages[@]}" packages < <(grep -v '^#' "scripts/packages/$list.txt")
  done
  install_packages "${packages[@]}"
}

# Makes a Python environment of a requirements file, and puts it first on the PATH.
use_python() {
  local environment
  environment=$CACHE_DIR/python-$(sha256sum <"$1" | cut -c1-16)
  if [[ ! -e $environment/complete ]]; then
    install_packages python3-venv
    echo "Installing the Python packages of $1 into $environment" >&2
    /usr/bin/python3 -m venv --clear "$environment"
    "$environment/bin/pip" install --quiet --disable-pip-version-check -r "$1" >&2
    touch "$environment/complete"
  fi
  PATH=$environment/bin:$PATH
}

# Prints the path of a Python that has PyTorch. PyPI's brings gigabytes of CUDA; conda-forge's not.
python_with_torch() {
  if ! command -v micromamba >/dev/null; then
    use_python bench/torch-requirements.txt
    command -v python
    return
  fi
  local version=2.14.1
  local environment=$CACHE_DIR/pytorch-$version
  if [[ ! -e $environment/complete ]]; then
    echo "Installing PyTorch $version into $environment" >&2
    micromamba create -y -q -p "$environment" -c conda-forge "pytorch-cpu=$version" numpy >&2
    touch "$environment/complete"
  fi
  echo "$environment/bin/python"
}

# Downloads pretrained models, and exports them with PyTorch into $EXPORTED_MODELS.
export_models() {
  ! cmp -s tests/models/export.py "$EXPORTED_MODELS/complete" || return 0
  local python exporter=$CACHE_DIR/exporter
  python=$(
    set -e
    python_with_torch
  )
  "$python" -m pip install --quiet --disable-pip-version-check --upgrade --target "$exporter" \
    -r tests/models/requirements.txt
  PYTHONPATH=$exporter "$python" tests/models/export.py "$EXPORTED_MODELS"
  cp tests/models/export.py "$EXPORTED_MODELS/complete"
}

# Builds a Go program that Debian does not package, such as example.com/cmd/tool@v1.2.3.
install_go_tool() {
  local name=${1##*/}
  [[ ! -e $CACHE_DIR/bin/$name ]] || return 0
  if ! command -v go >/dev/null; then
    echo "Cannot install $name: it needs Go 1.23 or newer" >&2
    return 1
  fi
  echo "Installing $name into $CACHE_DIR/bin" >&2
  GOBIN=$CACHE_DIR/bin go install "$1"
  touch "$CACHE_DIR/bin/$name"
}

# build_preset PRESET [TARGET...] configures and builds; all targets if none is named.
build_preset() {
  local preset=$1
  shift
  cmake --preset "$preset" ${WITH_TESTS:+-DOPSERVE_TESTS=ON} --log-level=WARNING >/dev/null
  cmake --build --preset "$preset" --parallel "$(nproc)" ${1:+--target "$@"} >&2
}
