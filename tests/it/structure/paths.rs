//! Finding every path that Rust source spells: in `use` lines, in code, and in macros' arguments.

use proc_macro2::{Delimiter, Spacing, TokenStream, TokenTree};

/// The names from the crate's root down to a module or an item.
pub type Path = Vec<String>;

pub struct Mention {
    /// The module in which it stands.
    pub module: Path,
    /// As it is spelled, such as `super::a::B`.
    pub path: Path,
    /// The name that a `use` gives it.
    pub imported_as: Option<String>,
}

/// Comments and strings hold no tokens, and so no paths.
pub fn mentions(module: &Path, source: &str) -> Vec<Mention> {
    let mut found = Vec::new();
    walk(module, source.parse().expect("the source is Rust"), &mut found);
    found
}

fn walk(module: &Path, stream: TokenStream, found: &mut Vec<Mention>) {
    let tokens: Vec<TokenTree> = stream.into_iter().collect();
    let mut rest = &tokens[..];
    loop {
        rest = match rest {
            [] => return,
            [
                TokenTree::Ident(word),
                TokenTree::Ident(name),
                TokenTree::Group(body),
                after @ ..,
            ] if word == "mod" => {
                walk(&[&module[..], &[name.to_string()]].concat(), body.stream(), found);
                after
            }
            [TokenTree::Ident(word), after @ ..] if word == "use" || separator(after).is_some() => {
                let is_use = word == "use";
                let mut leaves = Vec::new();
                let after = tree(Path::new(), if is_use { after } else { rest }, &mut leaves);
                found.extend(leaves.into_iter().map(|(path, name)| Mention {
                    module: module.clone(),
                    path,
                    imported_as: is_use.then_some(name),
                }));
                after
            }
            [TokenTree::Group(group), after @ ..] => {
                walk(module, group.stream(), found);
                after
            }
            [_, after @ ..] => after,
        };
    }
}

/// Reads `a::b`, `a::b as c` or `a::{…}` into paths and their names. Returns what follows it.
fn tree<'a>(
    mut path: Path,
    mut tokens: &'a [TokenTree],
    leaves: &mut Vec<(Path, String)>,
) -> &'a [TokenTree] {
    while let [TokenTree::Ident(name), after @ ..] = tokens {
        if name != "self" || path.is_empty() {
            path.push(name.to_string());
        }
        tokens = separator(after).unwrap_or(after);
        if tokens.len() == after.len() {
            leaves.extend(
                path.last().map(|last| (path.clone(), alias(after).unwrap_or(last.clone()))),
            );
            return after;
        }
    }

    match tokens {
        [TokenTree::Group(list), after @ ..] if list.delimiter() == Delimiter::Brace => {
            let items: Vec<TokenTree> = list.stream().into_iter().collect();
            for item in items.split(|token| token.to_string() == ",").filter(|it| !it.is_empty()) {
                tree(path.clone(), item, leaves);
            }
            after
        }
        // A glob, or a turbofish.
        _ => {
            leaves.extend((!path.is_empty()).then(|| (path, "*".to_owned())));
            tokens
        }
    }
}

fn alias(tokens: &[TokenTree]) -> Option<String> {
    let [TokenTree::Ident(word), name, ..] = tokens else { return None };
    (word == "as").then(|| name.to_string())
}

/// What follows a leading `::`.
fn separator(tokens: &[TokenTree]) -> Option<&[TokenTree]> {
    let [TokenTree::Punct(first), TokenTree::Punct(second), after @ ..] = tokens else {
        return None;
    };
    let is_joined = first.spacing() == Spacing::Joint;
    (is_joined && first.as_char() == ':' && second.as_char() == ':').then_some(after)
}
