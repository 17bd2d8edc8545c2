//! `git_server.py` in a container, which has the test's prefix and not our label.

use super::engine::Site;
use crate::harness::run;
use crate::harness::waiting::awaited;

pub const TOKEN: &str = "ghp_testOnly0123456789abcdefghijklmnop";

pub struct GitServer<'a> {
    site: &'a Site,
    pub name: String,
    address: String,
}

impl<'a> GitServer<'a> {
    /// From now on `GITHUB_HOST` names it.
    pub fn start(site: &'a Site) -> Self {
        let name = format!("{}-git", site.prefix);
        let mut docker = site.command("docker");
        docker.args(["run", "-d", "--pull", "never", "--stop-signal", "KILL"]);
        docker.args(["--name", &name, &site.images.small]);
        run(docker.args(["python3", "-c", include_str!("git_server.py"), TOKEN])).ok();

        let format = "{{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}";
        let address = site.docker(&format!("inspect -f '{format}' {name}")).ok().trim().to_owned();
        site.set("GITHUB_HOST", format!("http://{address}:8080"));

        let server = Self { site, name, address };
        server.await_line("ready");
        server
    }

    /// A repository's URL on the host that the token is not for.
    pub fn elsewhere(&self, repo: &str) -> String {
        format!("http://{}:8081/{repo}", self.address)
    }

    pub fn log(&self) -> String {
        self.site.docker(&format!("logs {}", self.name)).ok()
    }

    pub fn await_line(&self, line: &str) {
        awaited(line, || self.log(), |log| log.contains(line));
    }

    pub fn commit(&self, repo: &str, readme: &str) {
        let git = "git -c user.name=test -c user.email=test@git.test";
        self.sh(&format!(
            "cd /tmp/repos/{repo}.git; echo {readme} >README; {git} commit -qam more"
        ));
    }

    /// Lets the clones of `octo/held` go on.
    pub fn release(&self) {
        self.sh("touch /tmp/release");
    }

    fn sh(&self, script: &str) {
        self.site.docker(&format!("exec {} sh -ec '{script}'", self.name)).ok();
    }
}
