//! Putting checkouts back to their remote's branch. The container itself is never reset.

use std::fmt::{self, Display};
use std::str::FromStr;

use serde::Serialize;

use super::command::Script;
use super::token::{Auth, Loan, Token};
use super::{PRIVATE_CHECKOUT, USER, WORK, Workspace, prompt};
use crate::support::error::{Error, ErrorKind, Result, error};
use crate::support::{progress, text};

const KITS: &str = "/opt";

/// Which checkouts to reset.
pub enum Scope {
    Repo { directory: String },
    Below { root: String, depth: u32 },
    Private,
    Kits,
}

#[derive(Clone)]
pub struct RemoteRef {
    remote: String,
    branch: String,
}

impl FromStr for RemoteRef {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let is_name = |part: &str| !part.is_empty() && !part.starts_with('-');
        match text.split_once('/') {
            Some((remote, branch)) if is_name(remote) && is_name(branch) => {
                Ok(Self { remote: remote.to_owned(), branch: branch.to_owned() })
            }
            _ => Err(error!(Usage, "a ref is REMOTE/BRANCH, such as origin/main")),
        }
    }
}

impl Display for RemoteRef {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}/{}", self.remote, self.branch)
    }
}

#[derive(Serialize)]
pub struct Reset {
    pub path: String,
    #[serde(rename = "ref")]
    pub reached: String,
}

struct Checkout {
    path: String,
    /// git refuses a repository that belongs to someone else, and a kit may be root's.
    owner: String,
}

impl Workspace<'_> {
    /// Resets every checkout that it can, and fails if there was one that it could not.
    pub fn reset(
        &self,
        scope: &Scope,
        to: &RemoteRef,
        agreed: bool,
        auth: &Auth,
    ) -> Result<Vec<Reset>> {
        let token = auth.token()?;
        let earlier = self.start()?;
        let checkouts = self.checkouts_in(scope)?;
        if checkouts.is_empty() {
            progress::warn(format_args!(
                "{} has no such checkout, so nothing was reset",
                self.name
            ));
            return Ok(Vec::new());
        }

        for Checkout { path, owner } in &checkouts {
            let unsaved = self.unsaved_in(std::slice::from_ref(path), owner)?;
            progress::print(&format!("This will reset {path} in {} to {to}\n{unsaved}", self.name));
        }
        prompt::confirm(agreed).inspect_err(|_| self.return_to(earlier))?;

        let (mut done, mut failed) = (Vec::new(), Vec::new());
        for checkout in &checkouts {
            match self.reset_one(checkout, to, token.as_ref()) {
                Ok(reset) => done.push(reset),
                Err(fault) => {
                    progress::warn(fault.context(&checkout.path));
                    failed.push(&checkout.path);
                }
            }
        }
        if failed.is_empty() {
            return Ok(done);
        }
        Err(error!(ProgramFailed, "could not reset {}", text::list(failed))
            .detail("reset", done)
            .help("see git's words above; a private repository needs GH_TOKEN and GITHUB_HOST"))
    }

    fn checkouts_in(&self, scope: &Scope) -> Result<Vec<Checkout>> {
        let if_present = |found: Result<Vec<String>>| match found {
            Err(fault) if fault.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            other => other,
        };
        let paths = match scope {
            Scope::Repo { directory } => vec![self.checkout_at(&absolute(directory))?],
            Scope::Below { root, depth } => self.checkouts(&absolute(root), *depth)?,
            Scope::Private => if_present(self.checkouts(PRIVATE_CHECKOUT, 1))?,
            Scope::Kits => if_present(self.checkouts(KITS, 2))?,
        };

        let with_owner = |path: String| {
            let owner = match scope {
                Scope::Kits => self.owner_of(&path)?,
                _ => USER.to_owned(),
            };
            Ok(Checkout { path, owner })
        };
        paths.into_iter().map(with_owner).collect()
    }

    /// Never a checkout further up, which would be more than was asked for.
    fn checkout_at(&self, directory: &str) -> Result<String> {
        self.checkouts(directory, 1)?.pop().ok_or_else(|| {
            error!(NotFound, "{directory} is not the top of a git checkout")
                .help("name the directory that holds .git, or use `reset work-repos`")
        })
    }

    fn owner_of(&self, path: &str) -> Result<String> {
        let owner = self.run(Script::new(r#"stat -c %u:%g "$1""#).args([path]))?.checked()?;
        Ok(owner.trim().to_owned())
    }

    fn reset_one(
        &self,
        checkout: &Checkout,
        to: &RemoteRef,
        token: Option<&Token>,
    ) -> Result<Reset> {
        let Checkout { path, owner } = checkout;
        let loan = self.lend(token, owner)?;
        let script = Script::new(include_str!("scripts/reset.sh")).user(owner);
        let script = script.args([path, &to.remote, &to.branch]).env(Loan::variable(&loan));

        // A hook may have printed lines of its own before ours.
        let said = self.run(script)?.checked()?;
        let reached = said.lines().last().unwrap_or_default().to_owned();
        if reached != to.to_string() {
            progress::warn(format_args!("{path} has no {to}, so {reached} was used"));
        }
        Ok(Reset { path: path.clone(), reached })
    }
}

fn absolute(directory: &str) -> String {
    if directory.starts_with('/') { directory.to_owned() } else { format!("{WORK}/{directory}") }
}
