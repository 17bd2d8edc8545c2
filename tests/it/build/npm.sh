# shellcheck shell=bash
# Makes a registry of plain files in ./web, to be served at $WEB, out of what `npm pack` gives.

# publish NAME VERSION FIELDS: packs the folder ./package, and removes it.
publish() {
    echo "{\"name\": \"$1\", \"version\": \"$2\", \"license\": \"MIT\", $3}" >package/package.json
    python3 - "$(cd package && npm pack --silent --ignore-scripts --pack-destination ../web)" <<'PYTHON'
import base64, hashlib, json, os, pathlib, sys
manifest = json.load(open("package/package.json"))
digest = base64.b64encode(hashlib.sha512(open("web/" + sys.argv[1], "rb").read()).digest()).decode()
manifest["dist"] = {"tarball": os.environ["WEB"] + "/" + sys.argv[1], "integrity": "sha512-" + digest}
path = pathlib.Path("web", manifest["name"].replace("/", "%2f"))
listed = json.loads(path.read_text()) if path.exists() else {"name": manifest["name"], "versions": {}}
listed["versions"][manifest["version"]] = manifest
listed["dist-tags"] = {"latest": manifest["version"]}
path.write_text(json.dumps(listed))
PYTHON
    rm -r package
}

# native CPU COMPILER LIBC: a package with a program and a Node.js module for one platform.
native() {
    mkdir package
    echo 'int puts(const char *); int main(void) { puts("native program"); }' | "$2" -x c -o package/program -
    "$2" -shared -fPIC -x c -o package/module.node - <<'C'
int napi_create_int32(void *, int, void **), atoi(const char *);
void *napi_register_module_v1(void *env, void *result) { napi_create_int32(env, atoi("42"), &result); return result; }
C
    publish "agent-$1-$3" 1.0.0 "\"os\": [\"linux\"], \"cpu\": [\"$1\"], \"libc\": [\"$3\"]"
}

mkdir web
for version in 1.0.0 2.0.0; do
    mkdir package && echo "module.exports = '$version'" >package/index.js
    publish shared $version '"bin": {"shared": "index.js"}'
done
mkdir package && echo "module.exports = require('shared')" >package/index.js
publish older 1.0.0 '"dependencies": {"shared": "^1"}'
native x64 x86_64-linux-gnu-gcc glibc
native arm64 aarch64-linux-gnu-gcc glibc
native x64 musl-gcc musl

mkdir package
printf '#!/usr/bin/env node\r\n' >package/cli.js
cat >>package/cli.js <<'JS'
const native = `agent-${process.arch}-glibc`
const said = require('child_process').execFileSync(require.resolve(`${native}/program`))
console.log(require('shared'), require('older'), require(`${native}/module.node`), `${said}`.trim())
JS
publish @scope/agent 1.2.3 '"bin": "cli.js", "scripts": {"postinstall": "touch '"$PWD"'/script-ran"},
    "dependencies": {"shared": "^2", "older": "^1"},
    "optionalDependencies": {"agent-x64-glibc": "1", "agent-arm64-glibc": "1", "agent-x64-musl": "1"}'
