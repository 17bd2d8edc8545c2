//! The images that the project publishes for workspaces.

use std::io::{BufRead, BufReader};

use rustix::process::Signal;

use super::engine::{Site, copy_of};
use super::usage::{COMMANDS, listed_commands};
use crate::harness::bases::Base;
use crate::harness::waiting::{awaited, finish, signal};
use crate::harness::{Case, project, require, run};
use crate::inspection::browser::{Browser, CHROMIUM};

/// A kit whose tag `v1` is one commit behind its branch.
const MAKE_KIT: &str = "git init -q -b main kit; cd kit
    git config user.name test; git config user.email test@git.test
    echo pinned >VERSION; git add .; git commit -qm first; git tag v1
    echo latest >VERSION; git commit -qam second";

#[test]
#[ignore]
fn docker_workspace_image_has_its_tools_pinned_kits_and_an_editor_that_opens() {
    require!("docker", CHROMIUM);
    let site = Site::new();
    site.case.sh(MAKE_KIT).ok();
    let (recipes, kit) = (copy_of("workspace", &site.case), site.case.path("kit"));
    let (base, kit) = (Base::Trixie.reference(), kit.display());
    let kits = format!("--set git.zsh-kit.url=file://{kit} --set git.codex-kit.url=file://{kit}");
    let arguments = format!("{recipes}/kits.toml --base {base} {kits} --set git.zsh-kit.ref=v1");
    site.set("CODEX_ENV_IMAGE", site.build("workspace", &arguments));
    let name = site.create("--no-work-repos --name a");

    let tools = "id -un; git --version; tmux -V; python3 -V; zsh -ic 'echo zsh $HISTSIZE'";
    let said = site.inside("a", tools);
    for start in ["codex", "git version", "tmux 3", "Python 3", "zsh 10000"] {
        assert!(said.lines().any(|line| line.starts_with(start)), "{start}: {said}");
    }

    let versions = "cat /opt/zsh-kit/VERSION /opt/codex-kit/VERSION";
    assert_eq!(site.inside("a", versions), "pinned\nlatest\n");
    // The kits' origin is a path, so it has to be at that path in the workspace too.
    site.workspace(&format!("exec --root a mkdir -p {kit}")).ok();
    site.docker(&format!("cp kit/. {name}:{kit}")).ok();
    site.workspace(&format!("exec --root a chown -R 0:0 {kit}")).ok();
    site.workspace("reset opt-repos a --yes").ok();
    assert_eq!(site.inside("a", versions), "latest\nlatest\n");

    editor_opens_only_with_its_token(&site, &name);
}

fn editor_opens_only_with_its_token(site: &Site, name: &str) {
    site.inside(name, "touch shown-in-the-explorer.txt");
    let mut serving = site.spawn("tunnel a --local");
    let mut line = String::new();
    BufReader::new(serving.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
    let Some(url) = line.trim().strip_prefix("url: ") else { panic!("{}", finish(serving).stderr) };
    assert_eq!(site.launch("tunnel a --local --detach").ok(), line);
    assert!(site.docker(&format!("port {name}")).ok().contains("-> 127.0.0.1:"));

    let mut browser = Browser::visit(&site.case, url.split('?').next().unwrap());
    assert!(browser.text("body").contains("Forbidden"));
    browser.load(url);
    awaited("the editor", || browser.text("body"), |text| text.contains("shown-in-the-explorer"));

    signal(&serving, Signal::INT);
    finish(serving).ok();
    let processes = || site.inside(name, "cat /proc/[0-9]*/cmdline || true");
    awaited("the editor's end", processes, |all| !all.contains("--connection-token-file"));
}

#[test]
#[ignore]
fn arm64_launcher_prints_its_help_under_qemu() {
    require!("qemu-aarch64-static", "aarch64-linux-gnu-gcc");
    let case = Case::with_shared_cache();
    let binary =
        run(case.command(project("scripts/static-binary.sh")).args(["arm64", "unoptimised"])).ok();

    let recipe = format!("{} --set program.0.from={}", copy_of("launcher", &case), binary.trim());
    case.ohpack(&format!("build {recipe} --platform linux/arm64 -o oci:image")).ok();
    case.ohpack("extract oci:image root").ok();

    let start = "qemu-aarch64-static root/openhands/bin/codex-workspace --help";
    assert_eq!(listed_commands(&case.sh(start).ok()), COMMANDS);
}
