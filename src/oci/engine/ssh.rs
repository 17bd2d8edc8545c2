//! An engine behind `ssh://`, reached as Docker's client reaches it: through the user's own `ssh`,
//! with their keys and known hosts, and `docker system dial-stdio` at the far end.

use std::io;
use std::pin::Pin;
use std::process::Stdio;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::process::{Child, ChildStdin, ChildStdout};
use url::Url;

use crate::support::error::{Result, error};
use crate::support::program;
use crate::support::text::unescape_url;

/// `ssh`'s arguments for the engine at `url`.
pub fn arguments(url: &Url) -> Result<Vec<String>> {
    if url.password().is_some() {
        return Err(error!(Config, "an ssh:// address cannot hold a password")
            .help("log in with a key: `ssh-copy-id HOST`"));
    }
    let mut arguments = vec!["-T".to_owned(), "-oConnectTimeout=30".to_owned()];
    if !url.username().is_empty() {
        arguments.extend(["-l".to_owned(), unescape_url(url.username())]);
    }
    arguments.extend(url.port().map(|port| format!("-p{port}")));
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);

    // The far end gives this to a shell.
    let socket = format!("--host=unix://{}", unescape_url(url.path()));
    let socket = (url.path().len() > 1).then_some(&*socket);
    let dial =
        shlex::try_join(["docker"].into_iter().chain(socket).chain(["system", "dial-stdio"]))
            .map_err(|fault| error!(Config, "the socket's path is not usable").caused_by(fault))?;
    arguments.extend(["--".to_owned(), host.to_owned(), dial]);
    Ok(arguments)
}

/// One connection. What `ssh` has to say goes to our stderr.
pub struct Tunnel {
    stdin: Option<ChildStdin>,
    stdout: ChildStdout,
    _ssh: Child,
}

impl Tunnel {
    pub fn open(arguments: &[String]) -> io::Result<Self> {
        let mut command = tokio::process::Command::new("ssh");
        command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true);
        program::logged(command.as_std_mut());
        let mut ssh = command
            .spawn()
            .map_err(|cause| program::start_failure("ssh", &cause, "install openssh-client"))?;

        let stdout = ssh.stdout.take().expect("stdout is piped");
        Ok(Self { stdin: ssh.stdin.take(), stdout, _ssh: ssh })
    }
}

impl AsyncRead for Tunnel {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stdout).poll_read(context, buffer)
    }
}

impl AsyncWrite for Tunnel {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        match &mut self.stdin {
            Some(stdin) => Pin::new(stdin).poll_write(context, bytes),
            None => Poll::Ready(Err(io::ErrorKind::BrokenPipe.into())),
        }
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    /// Closing the pipe is how a container learns that its input has ended.
    fn poll_shutdown(mut self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        self.stdin = None;
        Poll::Ready(Ok(()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_part_of_an_address_becomes_an_option_or_a_command() {
        let url = "ssh://-oX@-host:2222/run/a%20b;c.sock".parse().unwrap();
        let dial = "docker '--host=unix:///run/a b;c.sock' system dial-stdio";
        assert_eq!(arguments(&url).unwrap()[2..], ["-l", "-oX", "-p2222", "--", "-host", dial]);
    }
}
