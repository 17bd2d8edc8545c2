//! `docker run` of the launcher image, with the engine's socket mounted.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;

use super::engine::Site;
use super::git_server::{GitServer, TOKEN};
use super::usage::{COMMANDS, listed_commands};
use crate::harness::bases::Base;
use crate::harness::require;

#[test]
#[ignore]
fn docker_launcher_takes_a_workspace_through_its_whole_life() {
    require!("docker");
    let site = Site::new();
    let git = GitServer::start(&site);
    assert_eq!(listed_commands(&site.launch("--help").ok()), COMMANDS);

    site.set("GH_TOKEN", TOKEN);
    let created = site.launch("create octo/private octo/public").ok();
    let name = created.lines().next().unwrap().strip_prefix("workspace: ").unwrap();
    assert_eq!(
        created,
        format!("workspace: {name}\nrepo: octo/private\npath: /work/octo/private\n")
    );
    let time = name.strip_prefix(&format!("{}-octo-private-", site.prefix)).unwrap();
    jiff::civil::DateTime::strptime("%Y%m%d-%H%M%S", time).unwrap();
    assert_eq!(site.launch("ls").ok(), format!("{name}\n"));

    site.launch(&format!("exec {name} sh -c 'echo draft | tee octo/public/README ~/note'")).ok();
    site.docker(&format!("restart {name}")).ok();
    let read = format!("exec {name} cat octo/private/README octo/public/README /home/codex/note");
    assert_eq!(site.launch(&read).ok(), "private\ndraft\ndraft\n");

    git.commit("private", "newer");
    site.launch(&format!("reset work-repos {name} --yes")).exits(0).says(&["M README"]);
    assert_eq!(site.launch(&read).ok(), "newer\npublic\ndraft\n");

    let second = site.create("octo/public");
    site.launch(&format!("rm {name} --yes")).ok();
    assert_eq!(site.workspace("ls").ok(), format!("{second}\n"));

    site.launch("rm --all --yes").ok();
    site.docker(&format!("exec {} true", git.name)).ok();
    assert_eq!(site.workspace("ls").ok(), "");
    assert_eq!(site.volumes(), [""; 0]);
}

#[test]
#[ignore]
fn docker_launcher_tells_an_unmounted_socket_from_a_forbidden_one() {
    require!("docker");
    let site = Site::new();
    let unmounted = site.docker(&site.launcher_without_socket("", "ls"));
    unmounted.fails_with(&["not mounted", "-v /var/run/docker.sock:/var/run/docker.sock"]);

    let socket = site.case.path("private.sock");
    let _listener = UnixListener::bind(&socket).unwrap();
    std::fs::set_permissions(&socket, PermissionsExt::from_mode(0o600)).unwrap();
    let options = format!("--user 54321 -v {}:/var/run/docker.sock", socket.display());
    let forbidden = site.docker(&site.launcher_without_socket(&options, "ls"));
    forbidden.fails_with(&["no permission", "--group-add"]);
}

#[test]
#[ignore]
fn docker_launcher_gives_a_musl_image_tmux() {
    require!("docker", "skopeo", "umoci");
    let site = Site::new();
    let image = site.load_base(Base::Musl);
    site.set("OHPACK_TOOLBOX_IMAGE", &site.images.small);

    let _git = GitServer::start(&site);
    site.workspace(&format!("create --image {image} --toolbox octo/absent"))
        .fails_with(&["absent"]);
    assert_eq!(site.own_images(), [&*image]);

    site.launch(&format!("create --image {image} --toolbox --name musl octo/public")).ok();
    let script = "tmux new-session -d \"probe >out; id -un >>out; tmux wait-for -S done\" \\; wait-for done; cat out";
    let said = site.launch(&format!("exec musl sh -c '{script}'")).ok();
    assert!(said.ends_with("\ncodex\n"), "{said}");

    site.create(&format!("--image {image} --no-work-repos --name bare"));
    site.workspace("exec bare tmux -V").exits(127);
    site.workspace(&format!("create --image {image} octo/public"))
        .fails_with(&["no git", "--toolbox"]);
}

#[test]
#[ignore]
fn docker_launcher_mounts_only_what_is_bound_at_the_hosts_own_path() {
    require!("docker");
    let site = Site::new();
    site.case.write("home/.config/codex_secrets/key", "secret\n");
    site.case.write("home/.config/tool/settings", "copied\n");
    site.case.write("elsewhere/file", "");
    let [home, elsewhere, zsh, absent] = ["home", "elsewhere", "zsh", "absent"]
        .map(|name| site.case.path(name).display().to_string());
    site.set("CODEX_ZSH_PRIVATE_DIR_HOST", &zsh);
    site.set("CODEX_CONFIG_DIR_HOST", &absent);

    let binds = format!("-v {home}:{home} -v {elsewhere}:{zsh}");
    site.docker(&site.launcher_line(&binds, "create --no-work-repos --name a")).exits(0).says(&[
        &format!("not mounting {zsh} at /opt/zsh-kit/.private: it is not bound"),
        &format!("not mounting {absent} at /home/codex/.config: it is missing"),
        &format!("-v {zsh}:{zsh}"),
    ]);

    site.workspace("exec --root a sh -c 'echo more >>/home/codex/codex_secrets/key'").ok();
    assert_eq!(site.case.read("home/.config/codex_secrets/key"), "secret\nmore\n");

    let copy = "echo changed >>~/.config/tool/settings; cat ~/.config/tool/settings; ls ~/.config";
    assert_eq!(site.inside("a", copy), "copied\nchanged\ntool\n");
    assert_eq!(site.case.read("home/.config/tool/settings"), "copied\n");

    site.set("CODEX_CONFIG_DIR_HOST", format!("{home}/.config"));
    site.create("--no-work-repos --name b");
    site.workspace("exec --root b touch /home/codex/.config/new").fails_with(&["Read-only"]);
}
