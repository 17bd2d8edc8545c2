//! The rules for what may import what.

use std::collections::{BTreeMap, BTreeSet};

use super::paths::{Mention, Path, mentions};

/// Each may import only from those before it.
const FOLDERS: [&str; 9] =
    ["support", "recipe", "oci", "source", "bundle", "build", "inspect", "sandbox", "cli"];

const ENVIRONMENT_READS: [&str; 7] =
    ["var", "var_os", "vars", "vars_os", "home_dir", "args", "args_os"];

/// Each file's text, by its path below `src/`.
pub type Files = BTreeMap<String, String>;

/// For each module, the siblings that anything in it imports from.
type Graph = BTreeMap<Path, BTreeSet<Path>>;

/// One line for each broken rule.
pub fn violations(files: &Files) -> BTreeSet<String> {
    let mut found: BTreeSet<String> = files.keys().filter_map(|file| stray(file)).collect();
    let code = Code::read(files);

    let mut graph = Graph::new();
    for (file, mention) in &code.mentions {
        let target = code.resolve(&mention.module, &mention.path);
        found.extend(broken_rule(&mention.module, &target).map(|rule| format!("{file} {rule}")));
        if let Some((from, to)) = code.siblings(&mention.module, &target) {
            graph.entry(from).or_default().insert(to);
        }
    }
    found.extend(circles(&graph));
    found
}

fn stray(file: &str) -> Option<String> {
    let is_expected = match file.split_once('/') {
        Some((folder, _)) => FOLDERS.contains(&folder),
        None => ["lib.rs", "main.rs"].contains(&file),
    };
    (!is_expected).then(|| format!("{file} is in none of the nine folders"))
}

fn broken_rule(module: &Path, target: &Path) -> Option<String> {
    let rank = |name: &str| FOLDERS.iter().position(|folder| *folder == name);
    let own = rank(module.first()?).filter(|_| module[0] != "cli")?;

    let reads_environment = "reads the environment".to_owned();
    match target.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["crate", folder, ..] if rank(folder) > Some(own) => Some(format!("imports {folder}")),
        [name, ..] if name.starts_with("clap") => Some("uses clap".to_owned()),
        [.., "env", name] if ENVIRONMENT_READS.contains(&name) => Some(reads_environment),
        [.., name] if name.ends_with("from_env") => Some(reads_environment),
        _ => None,
    }
}

/// Each group of siblings that all lead to each other.
fn circles(graph: &Graph) -> BTreeSet<String> {
    let reach: Graph = graph.keys().map(|it| (it.clone(), reachable(graph, it))).collect();
    let circle = |(module, reached): (&Path, &BTreeSet<Path>)| {
        let leads_back = |other: &&Path| reach.get(*other).is_some_and(|it| it.contains(module));
        let names: Vec<&str> =
            reached.iter().filter(leads_back).map(|it| &*it[it.len() - 1]).collect();
        let parent = module[..module.len() - 1].join("/");
        (!names.is_empty()).then(|| format!("{parent} has a circle: {}", names.join(", ")))
    };
    reach.iter().filter_map(circle).collect()
}

fn reachable(graph: &Graph, start: &Path) -> BTreeSet<Path> {
    let (mut reached, mut pending) = (BTreeSet::new(), vec![start]);
    while let Some(module) = pending.pop() {
        let imported = graph.get(module).into_iter().flatten();
        pending.extend(imported.filter(|next| reached.insert((*next).clone())));
    }
    reached
}

#[derive(Default)]
struct Code {
    modules: BTreeSet<Path>,
    mentions: Vec<(String, Mention)>,
    /// What a name in a module stands for, by that module's `use` lines.
    imports: BTreeMap<(Path, String), Path>,
}

impl Code {
    fn read(files: &Files) -> Self {
        let mut code = Self::default();
        for (file, source) in files {
            let Some(stem) = file.strip_suffix(".rs") else { continue };
            let module = stem.trim_end_matches("/mod").split('/').map(str::to_owned).collect();

            for mention in mentions(&module, source) {
                if let Some(name) = &mention.imported_as {
                    code.imports
                        .insert((mention.module.clone(), name.clone()), mention.path.clone());
                }
                code.mentions.push((file.clone(), mention));
            }
            code.modules.extend((1..=module.len()).map(|depth| module[..depth].to_vec()));
        }
        code
    }

    /// Where `path` leads from `module`. It follows re-exports, which could otherwise hide a
    /// circle. A path into this crate comes back with `crate` in front.
    fn resolve(&self, module: &[String], path: &[String]) -> Path {
        self.follow(module, path, true)
    }

    fn follow(&self, module: &[String], path: &[String], is_first: bool) -> Path {
        let Some((name, rest)) = path.split_first() else { return in_crate(module, &[]) };
        let child = [module, std::slice::from_ref(name)].concat();
        let imported = self.imports.get(&(module.to_vec(), name.clone()));

        match (name.as_str(), imported) {
            ("crate", _) => self.follow(&[], rest, false),
            ("self", _) => self.follow(module, rest, false),
            ("super", _) => self.follow(&module[..module.len().saturating_sub(1)], rest, false),
            _ if self.modules.contains(&child) => self.follow(&child, rest, false),
            // `use error;` and `use a::b as a;` would lead to themselves.
            (_, Some(original)) if original[0] != *name => {
                self.resolve(module, &[original, rest].concat())
            }
            _ if is_first => path.to_vec(),
            _ => in_crate(module, path),
        }
    }

    /// The two children of one module that hold `module` and `target`. The nine folders are left
    /// out, since their order is a rule of its own.
    fn siblings(&self, module: &Path, target: &Path) -> Option<(Path, Path)> {
        let target = target.strip_prefix(&["crate".to_owned()])?;
        let depth = module.iter().zip(target).position(|(ours, theirs)| ours != theirs)?;
        let (from, to) = (module[..=depth].to_vec(), target[..=depth].to_vec());
        (depth > 0 && self.modules.contains(&to)).then_some((from, to))
    }
}

fn in_crate(module: &[String], rest: &[String]) -> Path {
    [&["crate".to_owned()], module, rest].concat()
}
