//! `.pyc` files, the same on every build: checked by their source's hash and not its time.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;

use rayon::prelude::*;

use crate::oci::layer::Pack;
use crate::recipe::Recipe;
use crate::source::fetcher::Fetcher;
use crate::source::interpreter::Interpreter;
use crate::support::digest::Digest;
use crate::support::error::{Error, Result, error};
use crate::support::path::ImagePath;
use crate::support::program;
use crate::support::progress::Task;
use crate::support::staging::StagedDir;
use crate::support::tree::{Content, Entry, Origin, Tree};

/// Files to one process. What Python wrote before can change what it writes next, so the batches
/// must not depend on the number of threads.
const BATCH: usize = 150;

const COMPILER: &str = include_str!("compile.py");

/// A module by the name that it is compiled under. In `site-packages` that is relative, so that the
/// bytecode serves every environment; Python corrects it on import.
type Batch<'a> = Vec<(&'a [u8], &'a Content)>;

/// For each module in `tree` that this Python could import: its path, and its `.pyc` with that one's path.
pub fn compile(
    fetcher: Fetcher,
    recipe: &Recipe,
    python: &Interpreter,
    tree: &Tree,
) -> Result<Vec<(ImagePath, ImagePath, Content)>> {
    let (paths, batches): (Vec<_>, Vec<_>) = batches(python, tree).into_iter().unzip();
    let (store, identity) = (fetcher.store(), python.identity());
    let key = |batch: &Batch| Digest::of_hash(&(COMPILER, &identity, batch));

    let mut packs: Vec<_> = batches.par_iter().map(|it| Pack::cached(store, &key(it))).collect();
    let mut missing: Vec<_> = packs.iter_mut().zip(&batches).filter(|it| it.0.is_none()).collect();
    if !batches.is_empty() {
        let cached = batches.len() - missing.len();
        tracing::debug!("bytecode: the cache has {cached} of {} batches", batches.len());
    }
    if !missing.is_empty() {
        let program = python.on_host(fetcher, recipe)?;
        let modules = missing.iter().map(|(_, batch)| batch.len()).sum();
        let task = Task::items("compiling Python", modules);
        // Largest first, so that the last core is not left alone with it.
        missing.sort_by_key(|(_, batch)| Reverse(batch.iter().map(|it| it.1.size()).sum::<u64>()));
        missing.into_iter().par_bridge().try_for_each(|(pack, batch)| {
            *pack = Some(Pack::from_tree(store, &key(batch), &run(&program, batch, fetcher)?)?);
            task.advance(batch.len() as u64);
            Ok::<_, Error>(())
        })?;
        task.finish(format_args!("{modules} modules"));
    }

    let tag = format!(".cpython-{}.pyc", python.minor().replace('.', ""));
    let origin = Origin::named("bytecode");
    let mut compiled = Vec::new();
    for (pack, paths) in packs.iter().flatten().zip(paths) {
        compiled.extend(pack.entries(&origin).into_iter().filter_map(|(number, entry)| {
            let source = *paths.get(str::from_utf8(number.name()).ok()?.parse::<usize>().ok()?)?;
            let name = [source.name().strip_suffix(b".py")?, tag.as_bytes()].concat();
            let path = source.parent().join("__pycache__").join(name);
            Some((source.clone(), path, entry.content()?.clone()))
        }));
    }
    compiled.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(compiled)
}

/// No batch spans two packages, so a package's bytecode is the same whatever its neighbours are.
fn batches<'a>(python: &Interpreter, tree: &'a Tree) -> Vec<(Vec<&'a ImagePath>, Batch<'a>)> {
    let libraries = [
        python.root.join("lib/python3"),
        python.root.join("lib").join(python.library_name()),
        python.site.clone(),
    ];
    let is_module = |path: &ImagePath| {
        path.name().ends_with(b".py")
            && libraries.iter().any(|it| path.starts_with(it))
            && !path.components().any(|name| name == b"tests" || name == b"test")
    };

    let mut by_package: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (path, entry) in tree.iter().filter(|(path, _)| is_module(path)) {
        let name = path.strip_prefix(&python.site).unwrap_or(path.as_bytes());
        let modules = by_package.entry(entry.origin.package().map(|it| &it.name)).or_default();
        modules.extend(entry.content().map(|content| (path, (name, content))));
    }
    let chunks = by_package.values().flat_map(|modules| modules.chunks(BATCH));
    chunks.map(|chunk| chunk.iter().copied().unzip()).collect()
}

/// A tree of the bytecode, each file named by its place in the batch.
fn run(program: &Path, batch: &Batch, fetcher: Fetcher) -> Result<Tree> {
    let work = fetcher.store().scratch()?;
    write_sources(&work, batch)?;

    let mut command = Command::new(program);
    command
        .current_dir(work.path())
        .env_clear()
        .envs(fetcher.settings.search_path.iter().map(|path| ("PATH", path)));
    // What it has imported from a `.pyc`, which a package's build may have left, shows in its output.
    command.env("PYTHONPYCACHEPREFIX", "none");
    command
        .env("PYTHONHASHSEED", "0")
        .args(["-B", "-S", "-W", "ignore", "-c", COMPILER, "sources", "results"]);
    program::output(
        &mut command,
        "set `compile = false` under [python] on a host that cannot run it",
    )?;

    let results = fs_err::read(work.join("results"))?;
    let (mut rest, mut tree) = (&results[..], Tree::default());
    let origin = Origin::named("bytecode");
    for (number, (name, _)) in batch.iter().enumerate() {
        let path = name.escape_ascii();
        let item = rest
            .split_first_chunk()
            .and_then(|(length, rest)| rest.split_at_checked(u64::from_le_bytes(*length) as usize));
        let (bytecode, after) =
            item.ok_or_else(|| error!(Source, "Python stopped before it had compiled {path}"))?;
        if !bytecode.is_empty() {
            tree.insert(
                ImagePath::new(number.to_string()),
                Entry::file(bytecode.to_vec(), 0o644, &origin),
            )?;
        }
        rest = after;
    }
    Ok(tree)
}

fn write_sources(work: &StagedDir, batch: &Batch) -> Result<()> {
    let mut file = BufWriter::new(fs_err::File::create(work.join("sources"))?);
    for (name, content) in batch {
        file.write_all(&(name.len() as u64).to_le_bytes())?;
        file.write_all(name)?;
        file.write_all(&content.size().to_le_bytes())?;
        content.copy_to(&mut file)?;
    }
    Ok(file.flush()?)
}
