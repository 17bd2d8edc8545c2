//! Wrapper scripts. They run on the toolbox's static shell, and so need nothing from the base.

use super::layout::Layout;
use crate::recipe::document::Wrapper;
use crate::recipe::{self, Fit, Fragment, builtin};
use crate::support::error::{Result, error};
use crate::support::path::ImagePath;
use crate::support::tree::Tree;

/// Where `oh-init` reads what it is to fit, below the prefix.
pub const FIT_SETTINGS: &str = "etc/ohpack/fit";

pub fn path(wrapper: &Wrapper, layout: &Layout) -> ImagePath {
    wrapper.to.as_ref().map_or(layout.bin().join(&wrapper.name).into(), ImagePath::new)
}

pub fn script(wrapper: &Wrapper, fragment: &Fragment, layout: &Layout) -> Result<String> {
    let variables: Vec<String> =
        wrapper.env.iter().map(|(name, value)| quote(&format!("{name}={value}"))).collect();

    let body = match (&wrapper.script, &wrapper.exec) {
        (Some(script), _) => {
            let exports = variables.iter().map(|pair| format!("export {pair}\n"));
            exports.collect::<String>() + &body(script, fragment, layout)?
        }
        (None, exec) => {
            let arguments = exec.iter().flatten().skip(1).map(|argument| quote(argument));
            let program = program(wrapper, layout).map(|path| quote(&path.to_string()));
            let words: Vec<String> =
                variables.into_iter().chain(program).chain(arguments).collect();
            format!("oh_exec {} \"$@\"\n", words.join(" "))
        }
    };
    Ok(with_prelude(&body, layout))
}

/// The text of the script that a recipe names.
pub fn body(name: &str, fragment: &Fragment, layout: &Layout) -> Result<String> {
    Ok(expand(&fragment.script(name)?, layout))
}

pub fn with_prelude(body: &str, layout: &Layout) -> String {
    let prelude = expand(builtin::wrapper("prelude.sh").unwrap_or_default(), layout);
    format!("#!{}\n{prelude}\n{body}", layout.shell())
}

fn expand(script: &str, layout: &Layout) -> String {
    recipe::expand(without_header(script), &layout.prefix, layout.arch)
}

/// Fails if the wrapper would start something that the prefix lacks, or itself.
pub fn check_program(wrapper: &Wrapper, tree: &Tree, layout: &Layout) -> Result<()> {
    let Some(program) = program(wrapper, layout).filter(|it| it.starts_with(&layout.prefix)) else {
        return Ok(());
    };
    match tree.follow(&program) {
        Some((real, _)) if real == path(wrapper, layout) => {
            Err(error!(Recipe, "this wrapper would start itself")
                .help("give it another name than its program's"))
        }
        Some((_, entry)) if entry.is_executable() => Ok(()),
        _ => Err(error!(Recipe, "the prefix has no program {program}")
            .help("add the package, [[program]] or executable file that supplies it")),
    }
}

/// The recipe's fit, as variables for `oh-init`.
pub fn fit_settings(fit: &Fit, shell: &ImagePath) -> String {
    let user = fit.user.as_ref();
    let number = |id: Option<u32>| id.map(|id| id.to_string());
    let settings = [
        ("name", user.map(|it| it.name.clone())),
        ("uid", user.and_then(|it| number(it.uid))),
        ("gid", user.and_then(|it| number(it.gid))),
        ("home", user.and_then(|it| it.home.clone())),
        ("shell", user.and_then(|it| it.shell.clone())),
        ("own_shell", Some(shell.to_string())),
        ("workspace", fit.workspace.clone()),
        ("ensure", Some(fit.ensure.join("\n"))),
    ];
    settings
        .map(|(name, value)| format!("oh_{name}={}\n", quote(&value.unwrap_or_default())))
        .concat()
}

/// A bare name is the prefix's: the shell would prefer its own applet of that name.
fn program(wrapper: &Wrapper, layout: &Layout) -> Option<ImagePath> {
    let name = wrapper.exec.as_ref()?.first()?;
    Some(if name.starts_with('/') { ImagePath::new(name) } else { layout.bin().join(name).into() })
}

/// Without the `#!` line or shellcheck directive that a script begins with.
fn without_header(script: &str) -> &str {
    let (first, rest) = script.split_once('\n').unwrap_or((script, ""));
    if first.starts_with("#!") || first.starts_with("# shellcheck") { rest } else { script }
}

pub fn quote(text: &str) -> String {
    shlex::try_quote(text).expect("recipes hold no NUL here").into_owned()
}
