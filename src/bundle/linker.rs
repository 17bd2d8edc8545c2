//! Finding a file's libraries as the loader would, without running it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use super::layout::{Layout, Libc};
use crate::bundle::elf::{self, Elf};
use crate::support::error::{Context, Error, Result, error};
use crate::support::path::ImagePath;
use crate::support::tree::{Entry, View};

/// musl answers to all of these itself.
const MUSL_PARTS: [&str; 7] =
    ["libc.", "libpthread.", "librt.", "libm.", "libdl.", "libutil.", "libxnet."];

pub struct Linker<'a> {
    view: &'a dyn View,
    layout: Layout,
    defaults: Vec<ImagePath>,
    parsed: RefCell<HashMap<ImagePath, Option<Arc<Elf>>>>,
}

/// How a library was come by.
#[derive(Clone, Copy, PartialEq)]
pub enum Route {
    Default,
    /// An absolute entry of a run path.
    Absolute,
    /// `$ORIGIN`, a name with a slash, or the program that will load this plug-in.
    Direct,
}

pub struct Object {
    /// The path that was opened, which may be a link.
    pub path: ImagePath,
    pub real: ImagePath,
    pub elf: Arc<Elf>,
    pub route: Route,
    /// The position of the object that needed this one.
    pub by: Option<usize>,
}

/// One file, first, and all that is loaded with it, in the loader's order.
pub struct Loading {
    pub objects: Vec<Object>,
    /// The position of an object, and a library of its that was not found.
    pub missing: Vec<(usize, String)>,
    by_name: HashMap<String, usize>,
}

impl<'a> Linker<'a> {
    pub fn new(view: &'a dyn View, layout: &Layout, defaults: Vec<ImagePath>) -> Self {
        Self { view, layout: layout.clone(), defaults, parsed: RefCell::default() }
    }

    /// The file as a program or library for our architecture, if it is one.
    pub fn elf(&self, real: &ImagePath, entry: &Entry) -> Result<Option<Arc<Elf>>> {
        if let Some(known) = self.parsed.borrow().get(real) {
            return Ok(known.clone());
        }
        let elf = match entry.content() {
            Some(content) if content.head(4)? == elf::MAGIC => {
                Elf::parse(&content.bytes()?).context(|| real)?
            }
            _ => None,
        };
        let elf = elf.filter(|elf| elf.arch == self.layout.arch).map(Arc::new);
        self.parsed.borrow_mut().insert(real.clone(), elf.clone());
        Ok(elf)
    }

    /// Saves parsing a file again that was scanned.
    pub fn remember(&self, real: &ImagePath, elf: &Arc<Elf>) {
        self.parsed.borrow_mut().insert(real.clone(), Some(elf.clone()));
    }

    /// Breadth first, and never the same name twice.
    pub fn load(&self, real: &ImagePath, elf: Arc<Elf>) -> Loading {
        let mut loading = Loading::of(real, elf);
        let mut next = 0;
        while let Some(object) = loading.objects.get(next) {
            for name in &object.elf.clone().needed {
                let built_in = self.layout.libc == Libc::Musl
                    && MUSL_PARTS.iter().any(|it| name.starts_with(it));
                if built_in || loading.by_name.contains_key(name) {
                    continue;
                }
                match self.find(&loading, next, name) {
                    Some(found) => loading.add(Some(name), found),
                    None => loading.missing.push((next, name.clone())),
                }
            }
            next += 1;
        }
        loading
    }

    /// What the object at `by` would get for `name`.
    pub fn find(&self, loading: &Loading, by: usize, name: &str) -> Option<Object> {
        let open = |path: ImagePath, route| {
            let found = self.view.trace(&path)?;
            let elf = self.elf(&found.real, &found.entry).ok()??;
            Some(Object { path, real: found.real, elf, route, by: Some(by) })
        };
        if name.contains('/') {
            return open(self.expand(name, &loading.objects[by].path)?.0, Route::Direct);
        }

        let defaults = self.defaults.iter().map(|directory| (directory.clone(), Route::Default));
        let mut directories = self.run_paths(loading, by).into_iter().chain(defaults);
        directories.find_map(|(directory, route)| open(directory.join(name), route)).or_else(|| {
            // A plug-in may count on its program to have loaded a library from anywhere.
            let is_plug_in = !loading.objects[0].elf.is_program();
            open(is_plug_in.then(|| self.view.named(name.as_bytes()))??, Route::Direct)
        })
    }

    /// Its own `DT_RUNPATH`; or else the `DT_RPATH` of every object up to the first.
    fn run_paths(&self, loading: &Loading, by: usize) -> Vec<(ImagePath, Route)> {
        let inherits = |object: &Object| {
            self.layout.libc == Libc::Musl
                || object.elf.run_path.as_ref().is_none_or(|it| it.inherited)
        };
        let own = &loading.objects[by];
        let sources: Vec<&Object> = if inherits(own) {
            loading.chain(by).filter(|it| inherits(it)).collect()
        } else {
            vec![own]
        };

        let mut directories = Vec::new();
        for object in sources {
            let entries = object.elf.run_path.iter().flat_map(|it| it.string.text.split(':'));
            directories.extend(entries.filter_map(|entry| self.expand(entry, &object.path)));
        }
        directories
    }

    /// `None` for an entry that is relative to the working directory, which is never searched.
    pub fn expand(&self, entry: &str, holder: &ImagePath) -> Option<(ImagePath, Route)> {
        let lib = format!("lib/{}", self.layout.arch.triple());
        let entry = entry.replace("${LIB}", &lib).replace("$LIB", &lib);
        let Some(rest) = entry.strip_prefix("$ORIGIN").or(entry.strip_prefix("${ORIGIN}")) else {
            return entry.starts_with('/').then(|| (ImagePath::new(entry), Route::Absolute));
        };
        let origin = self.view.trace(&holder.parent()).map_or(holder.parent(), |found| found.real);
        Some((ImagePath::new([origin.as_bytes(), rest.as_bytes()].concat()), Route::Direct))
    }
}

impl Loading {
    pub fn of(real: &ImagePath, elf: Arc<Elf>) -> Self {
        let mut loading =
            Self { objects: Vec::new(), missing: Vec::new(), by_name: HashMap::new() };
        loading.add(
            None,
            Object { path: real.clone(), real: real.clone(), elf, route: Route::Direct, by: None },
        );
        loading
    }

    fn add(&mut self, name: Option<&String>, object: Object) {
        for name in name.into_iter().chain(&object.elf.soname) {
            self.by_name.entry(name.clone()).or_insert(self.objects.len());
        }
        self.objects.push(object);
    }

    /// The object at `position`, the one that needed it, and so on up to the first.
    fn chain(&self, position: usize) -> impl Iterator<Item = &Object> {
        std::iter::successors(Some(&self.objects[position]), |it| Some(&self.objects[it.by?]))
    }

    pub fn missing_library(&self, by: usize, name: &str) -> Error {
        let mut chain: Vec<String> = self.chain(by).map(|object| object.path.to_string()).collect();
        chain.reverse();
        error!(MissingLibrary, "{name} cannot be found: {} needs {name}", chain.join(" needs "))
            .detail("library", name)
            .detail("chain", chain)
    }

    /// Fails if a library is older than one of the objects was built for.
    pub fn check_versions(&self) -> Result<()> {
        for object in &self.objects {
            for (name, version) in &object.elf.requires {
                let Some(library) = self.by_name.get(name).map(|&at| &self.objects[at]) else {
                    continue;
                };
                if !library.elf.defines.is_empty() && !library.elf.defines.contains(version) {
                    let (user, library) = (&object.path, &library.path);
                    return Err(error!(MissingLibrary, "{user} needs version {version} of {name}, which {library} lacks")
                        .detail("library", name)
                        .detail("version", version)
                        .help("choose a newer `suite` under [apt], or a `sysroot` that has a newer library"));
                }
            }
        }
        Ok(())
    }
}
