//! One test's corner of the engine. All that it makes starts with a random prefix, and only that
//! is removed.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;

use crate::harness::bases::Base;
use crate::harness::{Case, OHPACK, Ran, project, run};

/// The images that the running tests share, and how many of them do.
static SHARED: Mutex<Option<(Images, usize)>> = Mutex::new(None);

#[derive(Clone)]
pub struct Images {
    /// `images/launcher`, around the binary under test.
    pub launcher: String,
    /// git, tmux and Python on musl, with no `codex` account.
    pub small: String,
}

pub struct Site {
    pub case: Case,
    pub prefix: String,
    pub images: Images,
    variables: RefCell<BTreeMap<&'static str, String>>,
}

impl Site {
    pub fn new() -> Self {
        let (case, prefix) = (Case::with_shared_cache(), unique_name());
        let images = {
            let mut shared = SHARED.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
            let (images, users) = shared.get_or_insert_with(|| (Images::load(&case), 0));
            *users += 1;
            images.clone()
        };

        let variables = BTreeMap::from([
            ("CODEX_WORKSPACE_PREFIX", prefix.clone()),
            ("CODEX_WORKSPACE_AUTH", "env".to_owned()),
            ("CODEX_ENV_IMAGE", images.small.clone()),
            ("GITHUB_HOST", "127.0.0.1:1".to_owned()),
            ("HOME", case.path("home").display().to_string()),
        ]);
        Self { case, prefix, images, variables: RefCell::new(variables) }
    }

    /// Sets a variable for every later command, in the launcher too.
    pub fn set(&self, name: &'static str, value: impl ToString) {
        self.variables.borrow_mut().insert(name, value.to_string());
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = without_settings(self.case.command(program));
        command.envs(self.variables.borrow().iter()).env("DOCKER_HOST", engine_address());
        command
    }

    pub fn docker(&self, arguments: &str) -> Ran {
        run(self.command("docker").args(split(arguments)))
    }

    /// Runs `ohpack workspace` on this machine.
    pub fn workspace(&self, arguments: &str) -> Ran {
        run(self.command(OHPACK).arg("workspace").args(split(arguments)))
    }

    pub fn spawn(&self, arguments: &str) -> Child {
        let mut command = self.command(OHPACK);
        command.arg("workspace").args(split(arguments)).stdin(Stdio::piped());
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    /// The arguments of `docker` that run the launcher with the engine's socket and `options`.
    pub fn launcher_line(&self, options: &str, arguments: &str) -> String {
        let address = engine_address();
        let socket = address.strip_prefix("unix://").expect("the launcher needs a socket");
        self.launcher_without_socket(
            &format!("-v {socket}:/var/run/docker.sock {options}"),
            arguments,
        )
    }

    pub fn launcher_without_socket(&self, options: &str, arguments: &str) -> String {
        let variables: String =
            self.variables.borrow().keys().map(|it| format!(" -e {it}")).collect();
        // Named, and removed with the rest: with --rm, Podman would lose the exit status.
        let name = format!("{}-{}", self.prefix, unique_name());
        let flags = format!("--pull never --network none --name {name} {variables} {options}");
        format!("run {flags} {} {arguments}", self.images.launcher)
    }

    pub fn launch(&self, arguments: &str) -> Ran {
        self.docker(&self.launcher_line("", arguments))
    }

    /// Creates a workspace, and returns its full name.
    pub fn create(&self, arguments: &str) -> String {
        let created = self.workspace(&format!("create --json {arguments}")).json();
        created["workspace"].as_str().unwrap().to_owned()
    }

    /// Runs a script in a workspace, asserts success, and returns its stdout.
    #[track_caller]
    pub fn inside(&self, name: &str, script: &str) -> String {
        run(self.command(OHPACK).args(["workspace", "exec", name, "sh", "-ec", script])).ok()
    }

    pub fn containers(&self) -> Vec<String> {
        self.ours("ps -a --format {{.Names}}")
    }

    pub fn volumes(&self) -> Vec<String> {
        self.ours("volume ls -q")
    }

    /// Those that this test made, and those that `--toolbox` derived from them.
    pub fn own_images(&self) -> Vec<String> {
        let format = "{{.Repository}}:{{.Tag}}";
        let listed = self.docker(&format!("images --format {format} -f label={}", self.prefix));
        listed.stdout.lines().map(str::to_owned).collect()
    }

    /// Builds a recipe into the engine, under a name that goes with this test.
    pub fn build(&self, name: &str, arguments: &str) -> String {
        build(&self.case, &format!("{}-{name}", self.prefix), arguments)
    }

    /// Loads a base that has no toolbox, labelled as [`build`] does.
    pub fn load_base(&self, base: Base) -> String {
        let (reference, prefix) = (base.reference(), &self.prefix);
        let image = format!("localhost/{prefix}-base:test");
        let script = format!(
            "skopeo copy -q {reference} oci:base:base
             umoci config --image base:base --config.label {prefix}=test
             skopeo copy -q oci:base:base docker-archive:base.tar:{image}"
        );
        self.case.sh(&script).ok();
        self.docker("load -q -i base.tar").ok();
        image
    }

    fn ours(&self, listing: &str) -> Vec<String> {
        let listed = self.docker(listing).stdout;
        let ours = listed.lines().filter(|name| name.contains(&self.prefix));
        let mut names: Vec<String> = ours.map(str::to_owned).collect();
        names.sort();
        names
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        let remove = |verb: &str, names: Vec<String>| {
            for name in names {
                let _ = self.docker(&format!("{verb} {name}"));
            }
        };
        remove("rm -fv", self.containers());
        remove("volume rm", self.volumes());

        // Layers are shared, so nothing is removed while another test loads an image.
        let mut shared = SHARED.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        remove("rmi", self.own_images());
        if let Some((images, _)) = shared.take_if(|(_, users)| {
            *users -= 1;
            *users == 0
        }) {
            remove("rmi", vec![images.launcher, images.small]);
        }
    }
}

impl Images {
    fn load(case: &Case) -> Self {
        let name = unique_name();
        let launcher = format!("{} --set program.0.from={OHPACK}", copy_of("launcher", case));
        case.write("small.toml", "schema = 1\ntools = ['git', 'tmux', 'python']\n");
        let small = format!("small.toml --base {}", Base::Musl.reference());
        Self {
            small: build(case, &format!("{name}-small"), &small),
            launcher: build(case, &format!("{name}-launcher"), &launcher),
        }
    }
}

/// The label makes the image's ID ours alone, and lets its test find what is derived from it.
fn build(case: &Case, name: &str, arguments: &str) -> String {
    let (owner, _) = name.rsplit_once('-').unwrap();
    let image = format!("localhost/{name}:test");
    let line =
        format!("build {arguments} --set image.labels.{owner}=test -o docker-daemon:{image}");
    run(case.command(OHPACK).env("DOCKER_HOST", engine_address()).args(split(&line))).ok();
    image
}

/// Copies one of `images/`, so that no lock is written in the checkout, and returns the copy.
pub fn copy_of(image: &str, case: &Case) -> String {
    run(case.command("cp").arg("-r").arg(project(&format!("images/{image}"))).arg(".")).ok();
    format!("./{image}")
}

/// Keeps a developer's own token and settings out of a test.
pub fn without_settings(mut command: Command) -> Command {
    let starts = ["CODEX_", "GH_", "GITHUB_", "OHPACK_TOOLBOX_"];
    for (name, _) in std::env::vars_os() {
        if starts.iter().any(|start| name.as_encoded_bytes().starts_with(start.as_bytes())) {
            command.env_remove(name);
        }
    }
    command
}

fn engine_address() -> String {
    std::env::var("DOCKER_HOST").unwrap_or("unix:///var/run/docker.sock".to_owned())
}

fn unique_name() -> String {
    format!("ohpack-test-{:012x}", getrandom::u64().unwrap() >> 16)
}

fn split(arguments: &str) -> Vec<String> {
    shlex::split(arguments).unwrap()
}
