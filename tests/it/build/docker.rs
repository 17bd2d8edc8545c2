//! The toolbox on a Docker engine. Nothing here needs the engine to see this machine's files.

use super::portability::{EXERCISE, TOOLS, all_work};
use super::project::{Project, require_mirror};
use crate::harness::bases::Base;
use crate::harness::toolbox::toolbox;
use crate::harness::{Case, project, require};

/// Names images and volumes after a case, and removes them when it ends.
struct Engine<'a> {
    case: &'a Case,
    name: String,
}

impl<'a> Engine<'a> {
    fn new(case: &'a Case) -> Self {
        let directory = case.path("").file_name().unwrap().to_ascii_lowercase();
        case.write("exercise.sh", EXERCISE);
        Self { case, name: directory.into_string().unwrap() }
    }

    /// `$name` is the case's name, and `exercise FLAG... IMAGE` puts every tool to work.
    #[track_caller]
    fn sh(&self, script: &str) -> String {
        let (name, tools) = (&self.name, TOOLS.join(" "));
        let exercise = format!(
            r#"docker run --rm --network none "$@" /openhands/bin/bash -c "$(<exercise.sh)" exercise {tools}"#
        );
        self.case.sh(&format!("name={name}\nexercise() {{ {exercise}; }}\n{script}")).ok()
    }

    /// Loads a base as `$name:TAG`, with no toolbox on it.
    fn load(&self, base: Base, tag: &str) {
        let source = base.reference();
        self.sh(&format!(
            "skopeo copy -q {source} docker-archive:{tag}.tar:$name:{tag}; docker load -i {tag}.tar"
        ));
    }
}

impl Drop for Engine<'_> {
    fn drop(&mut self) {
        let name = &self.name;
        let _ = self.case.sh(&format!(
            "docker volume rm -f {name} || :
             docker images --format '{{{{.Repository}}}}:{{{{.Tag}}}}' {name} | xargs -r docker rmi"
        ));
    }
}

#[test]
#[ignore = "needs a Docker engine"]
fn docker_runs_the_toolbox_loaded_copied_and_mounted() {
    require!("docker", "apt-get", "skopeo", "umoci", "musl-gcc");
    toolbox();
    let case = Case::with_shared_cache();
    let engine = Engine::new(&case);
    let recipe = project("recipes/toolbox.toml");

    engine.sh(&format!("$OHPACK build --offline {} --load -t $name:toolbox", recipe.display()));
    assert_eq!(engine.sh("exercise $name:toolbox"), all_work(&TOOLS));

    engine.load(Base::Musl, "musl");
    engine
        .sh(r"printf 'FROM %s AS toolbox\nFROM %s\nCOPY --from=toolbox /openhands /openhands\n' \
        $name:toolbox $name:musl | docker build --force-rm -t $name:copied -");
    assert_eq!(engine.sh("exercise --user 54321:54321 $name:copied"), all_work(&TOOLS));

    // Docker fills a new volume from the image that it is first mounted in.
    engine.load(Base::Shellless, "shellless");
    engine.sh("docker run --rm -v $name:/openhands $name:toolbox git --version");
    assert_eq!(
        engine.sh(
            "exercise --read-only -v $name:/openhands:ro -e PATH=/openhands/bin $name:shellless"
        ),
        all_work(&TOOLS)
    );
}

#[test]
#[ignore = "needs a Docker engine"]
fn docker_fits_a_base_in_a_run_step_or_at_start() {
    require_mirror!();
    require!("docker", "skopeo", "umoci", "musl-gcc", "mmdebstrap");
    let project = Project::with_mirror(
        "workspace = '/workspace'
         ensure = ['/tmp', '/bin/sh']
         user.name = 'agent'
         image = { user = 'agent', workdir = '/workspace' }",
    );
    let engine = Engine::new(&project);
    let report = "/bin/sh -c 'echo >/workspace/a && echo >~/b && echo >/tmp/c && /openhands/bin/busybox id -un'";
    project.build(&format!("-o docker-archive:toolbox.tar -t {}:toolbox", engine.name));
    engine.sh("docker load -i toolbox.tar");
    engine.load(Base::Musl, "musl");
    engine.load(Base::Bullseye, "debian");

    for (tag, base) in
        [("on-scratch", "scratch"), ("on-musl", "$name:musl"), ("on-debian", "$name:debian")]
    {
        engine.sh(&format!(
            r#"printf '%s\n' "FROM $name:toolbox AS toolbox" "FROM {base}" \
                'COPY --from=toolbox /openhands /openhands' \
                'RUN ["/openhands/bin/oh-init"]' 'RUN /openhands/bin/oh-init' 'USER agent' |
            docker build --force-rm --network none -t $name:{tag} -"#
        ));
        assert_eq!(
            engine.sh(&format!("docker run --rm --network none $name:{tag} {report}")),
            "agent\n"
        );
    }

    let base = Base::Shellless.reference();
    project.build(&format!("--set fit=start --base {base} --load -t {}:start", engine.name));
    assert_eq!(
        engine.sh(&format!("docker run --rm --network none $name:start {report}")),
        "agent\n"
    );
}
