//! VS Code's own tunnel, through the `code` program of the image.

use std::time::Duration;

use super::command::Script;
use super::{TunnelName, USER, Workspace};
use crate::support::error::{Result, error};
use crate::support::progress;

const ARGUMENTS: [&str; 3] = ["tunnel", "--accept-server-license-terms", "--name"];
const LOG: &str = "/home/codex/.codex-env/logs/code-tunnel.log";

/// Long enough for a `code` that cannot run to have said so.
const STARTUP_TIME: Duration = Duration::from_secs(2);

impl Workspace<'_> {
    /// Returns the tunnel's status, or 0 once it runs in the background.
    pub fn tunnel(&self, name: Option<TunnelName>, detach: bool) -> Result<u8> {
        let name = name.unwrap_or_else(|| TunnelName::derive(&self.host.prefix, &self.name));
        self.start()?;
        if self.run(Script::new("command -v code"))?.status != 0 {
            return Err(error!(MissingProgram, "the image of {} has no `code`", self.name)
                .help("use `tunnel --local`, or an image that has VS Code's command line"));
        }
        if self.has_tunnel()? {
            progress::warn(format_args!("a tunnel is already running in {}", self.name));
            return Ok(0);
        }

        let command = [&["code"], &ARGUMENTS[..], &[name.as_str()]].concat();
        if !detach {
            return self.session(USER, None, &command);
        }
        self.detach_tunnel(&command)?;
        progress::print(&format!(
            "the tunnel {} runs; its log, with the code to sign in, is shown by `exec {} cat {LOG}`",
            name.as_str(),
            self.name
        ));
        Ok(0)
    }

    fn detach_tunnel(&self, command: &[&str]) -> Result<()> {
        let logged = r#"log=$1; shift; mkdir -p "${log%/*}" && exec "$@" >"$log" 2>&1"#;
        self.spawn(Script::new(logged).args([LOG]).args(command))?;

        std::thread::sleep(STARTUP_TIME);
        if self.has_tunnel()? {
            return Ok(());
        }
        let log = self.run(Script::new(r#"tail -n 20 "$1""#).args([LOG]))?.stdout;
        Err(error!(ProgramFailed, "the tunnel ended as soon as it started:\n{log}"))
    }

    fn has_tunnel(&self) -> Result<bool> {
        let command_lines = self.run(Script::new("cat /proc/[0-9]*/cmdline"))?.stdout;
        Ok(command_lines.contains(&ARGUMENTS.join("\0")))
    }
}
