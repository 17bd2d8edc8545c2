//! The image's openvscode-server, on a loopback port of the engine's host and behind a token.

use serde::Serialize;

use super::command::Script;
use super::{USER, Workspace};
use crate::support::error::{Context, Result, error};
use crate::support::progress::Task;
use crate::support::text;

/// Inside the container, and far from those that development servers choose.
const PORT: u16 = 39377;
const STATE: &str = "/dev/shm/codex-workspace-editor";
const NOT_INSTALLED: u8 = 127;

/// The port as the engine names it.
pub fn port_key() -> String {
    format!("{PORT}/tcp")
}

#[derive(Serialize)]
pub struct Editor {
    /// With the token.
    pub url: String,
    /// Whether it ran before we asked.
    pub already_running: bool,
    #[serde(skip)]
    pid: String,
}

impl Workspace<'_> {
    /// Starts the editor unless it runs, and waits until it listens.
    pub fn open_editor(&self) -> Result<Editor> {
        self.start()?;
        let port = self.published_port()?;
        let _task = Task::spinner("starting the editor");

        let offered = text::random_hex::<24>()?;
        let script = Script::new(include_str!("scripts/editor.sh")).args([STATE]).args([PORT]);
        let _deferral = self.host.signals.defer();
        let started = self.run_with_input(script, &format!("{offered}\n"));
        let started = started.inspect_err(|_| self.abandon_editor(&offered))?;
        if started.status == NOT_INSTALLED {
            return Err(error!(MissingProgram, "the image of {} has no editor", self.name)
                .help("use the workspace image, or a toolbox with the tool openvscode-server"));
        }

        let said = started.checked().context(|| "the editor did not start")?;
        let (pid, token) = said.trim().split_once(' ').unwrap_or_default();
        let url = format!("http://127.0.0.1:{port}/?tkn={token}");
        Ok(Editor { url, already_running: token != offered, pid: pid.to_owned() })
    }

    /// Waits until the editor ends, and ends it on Ctrl-C or another signal.
    pub fn wait_for_editor(&self, editor: &Editor) -> Result<u8> {
        let wait = r#"trap 'kill -TERM "-$0"' HUP INT QUIT TERM
            while kill -0 "$0" 2>/dev/null; do sleep 1 & wait $!; done; exit 0"#;
        self.session(USER, None, &["/bin/sh", "-c", wait, &editor.pid])
    }

    /// Ends an editor that is still starting, if it is the one that was given `token`.
    fn abandon_editor(&self, token: &str) {
        let stop =
            r#"read -r token; [ "$token" = "$(cat "$1/token")" ] && kill -TERM "-$(cat "$1/pid")""#;
        let _ = self.run_with_input(Script::new(stop).args([STATE]), &format!("{token}\n"));
    }

    fn published_port(&self) -> Result<String> {
        let inspection = self.engine().docker.inspect_container(&self.id, None);
        let network = self.engine().block_on(inspection)?.network_settings;
        let bindings = network.and_then(|network| network.ports?.remove(&port_key())?);
        bindings.and_then(|bindings| bindings.into_iter().next()?.host_port).ok_or_else(|| {
            error!(Unsupported, "{} has no port for the editor", self.name)
                .help("an older launcher made it; push its work and `create` a new workspace")
        })
    }
}
