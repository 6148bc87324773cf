#!/bin/sh
# Copies the console's libraries from npm, unchanged and with their licences. To update one, change its version here.
set -eu
vendor=$(cd "$(dirname "$0")/../service/oddlink_service/console/static/vendor" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# take PACKAGE@VERSION FILE=NAME...
take() {
    tar -xzf "$(npm pack --silent "$1")"
    { printf '%s\n\n' "== $1"; cat package/LICENSE*; echo; } >> LICENSES.txt
    shift
    for file; do cp "package/${file%=*}" "$vendor/${file#*=}"; done
    rm -r package
}

take preact@11.3.0 dist/preact.mjs=preact.js hooks/dist/hooks.mjs=preact-hooks.js
take htm@3.1.1 dist/htm.mjs=htm.js
take uplot@1.6.32 dist/uPlot.esm.js=uplot.js dist/uPlot.min.css=uplot.css
take @dagrejs/dagre@3.1.5 dist/dagre.esm.js=dagre.js
take d3-force@3.0.0 dist/d3-force.min.js=d3-force.js
take d3-quadtree@3.0.1 dist/d3-quadtree.min.js=d3-quadtree.js
take d3-dispatch@3.0.1 dist/d3-dispatch.min.js=d3-dispatch.js
take d3-timer@3.0.1 dist/d3-timer.min.js=d3-timer.js
cp LICENSES.txt "$vendor"
