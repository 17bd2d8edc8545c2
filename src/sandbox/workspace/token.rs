//! Lending the token to git for as long as one command runs.
//!
//! It travels on a script's stdin into git's own credential cache, a process that keeps it in
//! memory and gives it out for one host. So it is in no argument, variable or file of the workspace.

use std::process::Command;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt};
use tokio::io::AsyncWriteExt;

use super::Workspace;
use super::command::{Attached, Script};
use super::repo::GitHost;
use crate::oci::engine::Engine;
use crate::support::error::{Result, error};
use crate::support::{program, progress};

pub const TOKEN_VARIABLES: [&str; 2] = ["GH_TOKEN", "GITHUB_TOKEN"];

/// Each loan has a directory whose name starts with this.
const SOCKETS: &str = "/dev/shm/codex-workspace-token";
const RETURN_TIMEOUT: Duration = Duration::from_secs(5);

/// Deliberately neither `Debug` nor `Display`.
pub struct Token {
    secret: String,
    origins: Vec<String>,
}

/// Where the token comes from, and the one host that may see it.
pub struct Auth {
    pub host: GitHost,
    pub source: AuthSource,
    /// What [`TOKEN_VARIABLES`] hold, in their order.
    pub tokens: Vec<String>,
}

pub enum AuthSource {
    /// The variables, or else `gh`.
    Auto,
    Variables,
    Gh,
    None,
}

impl Auth {
    pub(super) fn token(&self) -> Result<Option<Token>> {
        let (host, given) = (&self.host, self.tokens.first().cloned());
        let secret = match self.source {
            AuthSource::Auto => given.or_else(|| from_gh(host).ok()),
            AuthSource::Variables => given,
            AuthSource::Gh => Some(from_gh(host)?),
            AuthSource::None => None,
        };

        match secret.filter(|secret| !secret.is_empty()) {
            Some(secret) if secret.contains(char::is_control) => {
                Err(error!(Usage, "the token holds a line break or another control character")
                    .help("set GH_TOKEN to the token alone"))
            }
            secret => Ok(secret.map(|secret| Token { secret, origins: host.origins() })),
        }
    }

    /// Whether `bytes` hold the token that is lent, or one that was given and is not.
    pub(super) fn has_token_in(&self, bytes: &[u8], lent: Option<&Token>) -> bool {
        let mut secrets = self.tokens.iter().chain(lent.map(|token| &token.secret));
        secrets.any(|secret| memchr::memmem::find(bytes, secret.as_bytes()).is_some())
    }
}

impl Token {
    pub fn is_for(&self, origin: &str) -> bool {
        self.origins.iter().any(|ours| ours == origin)
    }

    /// Makes git ask the loans. It asks all that are open, so a tmux session that outlived one
    /// command is served by the next.
    fn git_variable(&self) -> String {
        let helper = format!(
            "!ask() {{ [ \"$1\" = get ] || return 0; query=$(cat); \
             for socket in {SOCKETS}.*/socket; do [ -S \"$socket\" ] || continue; \
             echo \"$query\" | git credential-cache --socket \"$socket\" get; done; }}; ask"
        );
        // The empty value drops the user's own helpers, which git would tell to store the token.
        let settings = self.origins.iter().map(|origin| {
            format!("'credential.{origin}.helper=' 'credential.{origin}.helper={helper}'")
        });
        format!("GIT_CONFIG_PARAMETERS={}", settings.collect::<Vec<_>>().join(" "))
    }
}

fn from_gh(host: &GitHost) -> Result<String> {
    let mut gh = Command::new("gh");
    gh.args(["auth", "token", "--hostname", host.authority()]);
    for name in TOKEN_VARIABLES {
        gh.env_remove(name);
    }
    let supply = "install gh and run `gh auth login`, or set GH_TOKEN and CODEX_WORKSPACE_AUTH=env";
    Ok(program::output(&mut gh, supply)?.trim().to_owned())
}

/// Ends when it is dropped, or when this program dies and the engine closes the script's stdin.
pub struct Loan<'a> {
    engine: &'a Engine,
    lender: Attached,
    variable: String,
}

impl Loan<'_> {
    /// What a command needs in its environment to use the loan, if there is one.
    pub fn variable(loan: &Option<Self>) -> Option<String> {
        loan.as_ref().map(|loan| loan.variable.clone())
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        let Attached { input, output, .. } = &mut self.lender;
        let give_back = async {
            let _ = input.write_all(b"\n").await;
            while let Some(Ok(_)) = output.next().await {}
        };
        self.engine.block_on(async { tokio::time::timeout(RETURN_TIMEOUT, give_back).await.ok() });
    }
}

impl Workspace<'_> {
    /// `None` if there is no token, or no git to use it.
    pub(super) fn lend(&self, token: Option<&Token>, user: &str) -> Result<Option<Loan<'_>>> {
        let Some(token) = token else { return Ok(None) };
        let script = Script::new(include_str!("scripts/lend.sh"));
        let script = script.user(user).args([SOCKETS]).args(&token.origins);

        self.interruptible(async {
            let mut lender = self.attach(script).await?;
            let _ = lender.input.write_all(format!("{}\n", token.secret).as_bytes()).await;

            let mut said = Vec::new();
            while let Some(chunk) = lender.output.try_next().await? {
                said.extend(chunk.into_bytes());
                if said.ends_with(b"lent\n") {
                    let variable = token.git_variable();
                    return Ok(Some(Loan { engine: self.engine(), lender, variable }));
                }
            }
            if !said.is_empty() {
                let cause = String::from_utf8_lossy(&said);
                progress::warn(format_args!("git will run without the token: {}", cause.trim()));
            }
            Ok(None)
        })
    }
}
