//! `.pyc` files, the same on every build: checked by their source's hash and not its time.

use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;

use rayon::prelude::*;

use crate::oci::layer::Pack;
use crate::recipe::Recipe;
use crate::source::fetcher::Fetcher;
use crate::source::interpreter::Interpreter;
use crate::support::digest::Digest;
use crate::support::error::{Result, error};
use crate::support::path::ImagePath;
use crate::support::program;
use crate::support::progress::Task;
use crate::support::staging::StagedDir;
use crate::support::tree::{Content, Entry, Origin, Tree};

/// Files to one process. What Python wrote before can change what it writes next, so the batches
/// must not depend on the number of threads.
const BATCH: usize = 150;

/// For each module in `tree` that this Python could import: its path, and its `.pyc` with that one's path.
pub fn compile(
    fetcher: Fetcher,
    recipe: &Recipe,
    python: &Interpreter,
    tree: &Tree,
) -> Result<Vec<(ImagePath, ImagePath, Content)>> {
    let libraries = [
        python.root.join("lib/python3"),
        python.root.join("lib").join(python.library_name()),
        python.site.clone(),
    ];
    let sources: Vec<(&ImagePath, &Content)> = tree
        .iter()
        .filter(|(path, _)| {
            path.name().ends_with(b".py") && libraries.iter().any(|it| path.starts_with(it))
        })
        .filter(|(path, _)| !path.components().any(|name| name == b"tests" || name == b"test"))
        .filter_map(|(path, entry)| Some((path, entry.content()?)))
        .collect();

    let store = fetcher.store();
    let identity = python.identity();
    let key = |batch| Digest::of_hash(&("bytecode-2", &identity, batch));
    let mut packs: Vec<Option<Pack>> =
        sources.par_chunks(BATCH).map(|batch| Pack::cached(store, &key(batch))).collect();
    if !packs.is_empty() {
        let cached = packs.iter().flatten().count();
        tracing::debug!("bytecode: the cache has {cached} of {} batches", packs.len());
    }
    if packs.iter().any(Option::is_none) {
        let program = python.on_host(fetcher, recipe)?;
        let task = Task::items("compiling Python", sources.len());
        packs.par_iter_mut().zip(sources.par_chunks(BATCH)).try_for_each(|(pack, batch)| {
            if pack.is_none() {
                *pack = Some(Pack::from_tree(store, &key(batch), &run(&program, batch, fetcher)?)?);
            }
            task.advance(batch.len() as u64);
            Ok::<_, crate::support::error::Error>(())
        })?;
        task.finish(format_args!("{} modules", sources.len()));
    }

    let tag = format!(".cpython-{}.pyc", python.minor().replace('.', ""));
    let origin = Origin::named("bytecode");
    let entries = packs.iter().flatten().flat_map(|pack| pack.entries(&origin));
    let compiled = entries.filter_map(|(source, entry)| {
        let name = [source.name().strip_suffix(b".py")?, tag.as_bytes()].concat();
        Some((
            source.clone(),
            source.parent().join("__pycache__").join(name),
            entry.content()?.clone(),
        ))
    });
    Ok(compiled.collect())
}

/// A tree of the bytecode, under the paths of its sources.
fn run(program: &Path, batch: &[(&ImagePath, &Content)], fetcher: Fetcher) -> Result<Tree> {
    let work = fetcher.store().scratch()?;
    write_sources(&work, batch)?;

    let mut command = Command::new(program);
    command
        .current_dir(work.path())
        .env_clear()
        .envs(fetcher.settings.search_path.iter().map(|path| ("PATH", path)));
    // What it has imported from a `.pyc`, which a package's build may have left, shows in its output.
    command.env("PYTHONPYCACHEPREFIX", "none");
    command.env("PYTHONHASHSEED", "0").args([
        "-B",
        "-S",
        "-W",
        "ignore",
        "-c",
        include_str!("compile.py"),
        "sources",
        "results",
    ]);
    program::output(
        &mut command,
        "set `compile = false` under [python] on a host that cannot run it",
    )?;

    let results = fs_err::read(work.join("results"))?;
    let (mut rest, mut tree) = (&results[..], Tree::default());
    let origin = Origin::named("bytecode");
    for (path, _) in batch {
        let item = rest
            .split_first_chunk()
            .and_then(|(length, rest)| rest.split_at_checked(u64::from_le_bytes(*length) as usize));
        let (bytecode, after) =
            item.ok_or_else(|| error!(Source, "Python stopped before it had compiled {path}"))?;
        if !bytecode.is_empty() {
            tree.insert((*path).clone(), Entry::file(bytecode.to_vec(), 0o644, &origin))?;
        }
        rest = after;
    }
    Ok(tree)
}

fn write_sources(work: &StagedDir, batch: &[(&ImagePath, &Content)]) -> Result<()> {
    let mut file = BufWriter::new(fs_err::File::create(work.join("sources"))?);
    for (path, content) in batch {
        file.write_all(&(path.as_bytes().len() as u64).to_le_bytes())?;
        file.write_all(path.as_bytes())?;
        file.write_all(&content.size().to_le_bytes())?;
        content.copy_to(&mut file)?;
    }
    Ok(file.flush()?)
}
