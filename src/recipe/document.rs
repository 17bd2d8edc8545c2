//! The keys of a recipe or tool definition. These comments become the JSON Schema's descriptions.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::applications::{Download, Npm, PythonApp, Wheel};
use super::{Account, Check, FitTime, ImageSettings};

/// An ohpack recipe. In any text, `@PREFIX@` stands for the prefix, `@ARCH@` for `amd64` or
/// `arm64`, and `@TRIPLE@` for Debian's multiarch directory.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "ohpack recipe", extend("required" = ["schema"]))]
pub struct Document {
    /// The version of this format: 1.
    pub schema: Option<u32>,
    /// The file's name if left out.
    pub name: Option<String>,
    pub description: Option<String>,
    /// Any image reference; `scratch` if left out.
    pub base: Option<String>,
    /// Where the toolbox lives: `/openhands` if left out, and at most 10 bytes.
    pub prefix: Option<String>,
    /// Names that `ohpack tools` lists, or paths to other recipes to include. `NAME@VERSION` pins
    /// one that has `@TOOL_VERSION@` in it.
    pub tools: Vec<String>,
    /// Commands of the prefix to be found by plain name, even in a login shell, before the base's.
    pub export: Vec<String>,
    /// The same, for commands that stay the base's where it has them.
    pub export_missing: Vec<String>,
    /// When the account, `workspace` and `ensure` are fitted to the base.
    pub fit: Option<FitTime>,
    /// A directory for the account to own, made where the base lacks it.
    pub workspace: Option<String>,
    /// `/tmp`, a directory with a slash at its end, or programs of the prefix such as `/bin/sh`, to
    /// supply where the base lacks them.
    pub ensure: Vec<String>,
    /// A glob of the packages' files. This file's `include` and `[[link]]` wait until one of them is
    /// bundled, and then an `include` may match nothing.
    pub when: Option<String>,
    pub apt: Apt,
    pub conda: Conda,
    pub python: Python,
    pub python_app: Vec<PythonApp>,
    pub wheel: Vec<Wheel>,
    pub npm: Npm,
    pub download: Vec<Download>,
    pub bundle: Bundle,
    pub files: Vec<Files>,
    pub program: Vec<Program>,
    pub git: Vec<Git>,
    pub from_image: Vec<FromImage>,
    pub wrapper: Vec<Wrapper>,
    pub diversion: Vec<Diversion>,
    pub link: Vec<Link>,
    pub patch: Vec<TextPatch>,
    pub index: Vec<Index>,
    pub trigger: Vec<Trigger>,
    pub image: ImageSettings,
    pub user: Option<Account>,
    pub check: Vec<Check>,
}

/// Debian's or Ubuntu's packages.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Apt {
    /// Bundled whole, without documentation, and with whatever they reach. `NAME=VERSION` pins one, and `NAME/SUITE` takes it from that suite or repository.
    pub packages: Vec<String>,
    /// Bundled only as far as something else reaches them.
    pub available: Vec<String>,
    /// The same, but a lock that lacks them still builds, with a warning.
    pub recommended: Vec<String>,
    /// `trixie` if left out.
    pub suite: Option<String>,
    /// `main`, and on Ubuntu `universe`, if left out.
    pub components: Option<Vec<String>>,
    /// A URL or a directory, or several to try in turn, with spaces between. Otherwise `OHPACK_APT_MIRROR`, or the host's own.
    pub mirror: Option<String>,
    /// Otherwise `OHPACK_APT_SECURITY_MIRROR`, or the one that goes with the mirror.
    pub security_mirror: Option<String>,
    /// An archive that still has the packages of an old lock. Otherwise `OHPACK_APT_SNAPSHOT`.
    pub snapshot: Option<String>,
    /// The keys that sign the mirror. Otherwise `OHPACK_APT_KEYRING`, or the distribution's.
    pub keyring: Option<String>,
    /// More primary keys to accept out of the mirror's own keyring package, where no `keyring` is set.
    pub fingerprints: Vec<String>,
    /// `true` accepts a `Release` file after its `Valid-Until`, as an archive of the past needs.
    pub allow_expired: Option<bool>,
    /// Repositories beside the distribution's.
    pub repository: Vec<AptRepository>,
}

/// A repository of Debian packages, with a key of its own.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AptRepository {
    /// What the lock, and `PACKAGE/NAME` in `packages`, call it.
    pub name: String,
    /// A URL or a directory, or several to try in turn, with spaces between.
    pub url: String,
    /// That of `[apt]` if left out. A flat repository's is a directory that ends in a slash, as `./`.
    pub suite: Option<String>,
    /// `main` if left out.
    pub components: Option<Vec<String>>,
    /// The keys that sign it: a file, or with `fingerprints` a URL.
    pub keyring: String,
    /// The only primary keys of `keyring` to accept.
    #[serde(default)]
    pub fingerprints: Vec<String>,
}

/// A conda environment at `@PREFIX@/micromamba/envs/openhands`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Conda {
    /// Match specifications, such as `python=3.12`.
    pub packages: Vec<String>,
    /// A name or a URL. Otherwise `OHPACK_CONDA_CHANNEL`, or `conda-forge`.
    pub channel: Option<String>,
}

/// Packages for conda's Python if the recipe has it, and otherwise for Debian's.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Python {
    /// A requirements file.
    pub requirements: Option<String>,
    /// Requirements, `NAME @ git+URL@REF`, or paths that start with `.` or `/`.
    pub packages: Vec<String>,
    /// `false` leaves out the `.pyc` files, which take a run of Python on the host to make.
    pub compile: Option<bool>,
    /// `false` lets `PYTHONPATH`, the other `PYTHON` variables and the user's site reach the
    /// packages' commands. If left out, they do only where the recipe sets such a variable itself.
    pub isolated: Option<bool>,
}

/// Corrections to what is bundled. Paths are as the packages have them, and may be globs.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Bundle {
    /// Files and directories to bundle although nothing names them.
    pub include: Vec<String>,
    /// Files and directories to leave out.
    pub exclude: Vec<String>,
    /// Libraries that are opened at run time, by the name of the library or program that does so.
    pub loads: BTreeMap<String, Vec<String>>,
    /// Libraries whose absence does not stop the build.
    pub optional: Vec<String>,
    /// Packages whose install scripts are not missed, and commands that such a script runs.
    pub optional_scripts: Vec<String>,
    /// Paths that stay the base's, wherever a program names them.
    pub unmoved: Vec<String>,
    /// Commands that the toolbox's shell stands in for, where no bundled package has them.
    pub applets: Vec<String>,
}

/// A file or directory, copied as it is.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Files {
    /// Relative to the recipe.
    pub from: Option<String>,
    /// The contents of a file, in place of `from`.
    pub text: Option<String>,
    /// Files of the packages to put end to end, in place of `from`; a glob.
    pub concatenate: Option<String>,
    /// The path that it gets. For a file, a trailing slash keeps its name.
    pub to: String,
    /// For every file, such as `0o600`. Otherwise 755 for what is executable, and 644.
    pub mode: Option<u32>,
    /// Globs, as names or as paths below `from`.
    #[serde(default)]
    pub exclude: Vec<String>,
}

/// An ELF program of your own, with its libraries.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Program {
    /// Relative to the recipe.
    pub from: String,
    /// `@PREFIX@/bin/NAME` if left out.
    pub to: Option<String>,
    /// A directory in which to look for libraries before the packages.
    pub sysroot: Option<String>,
}

/// The files of a git repository.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Git {
    /// Lets `--set git.NAME.ref=…` find this entry.
    pub name: Option<String>,
    pub url: String,
    /// A branch, tag or commit; the default branch if left out.
    #[serde(rename = "ref")]
    pub reference: Option<String>,
    pub to: String,
    /// Adds a shallow `.git`, so that the files can be updated later.
    #[serde(default)]
    pub checkout: bool,
}

/// Files out of another image.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FromImage {
    pub image: String,
    /// Copied as they are, to the same paths.
    #[serde(default)]
    pub paths: Vec<String>,
    /// Another place for a single one of `paths`.
    pub to: Option<String>,
    /// Bundled with their libraries and data, and linked into `@PREFIX@/bin`.
    #[serde(default)]
    pub programs: Vec<String>,
}

/// A script that runs on the toolbox's own shell.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Wrapper {
    pub name: String,
    /// A program of the prefix and its first arguments. The wrapper's own arguments follow.
    pub exec: Option<Vec<String>>,
    /// A POSIX script, relative to the recipe or built in, in place of `exec`.
    pub script: Option<String>,
    /// Variables for this program alone.
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// `@PREFIX@/bin/NAME` if left out.
    pub to: Option<String>,
}

/// A script that takes the place of packaged programs, wherever they are bundled.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Diversion {
    /// A glob, which may match nothing.
    pub file: String,
    /// As a wrapper's. If it uses `$oh_real`, the program is bundled too, at that path.
    pub script: String,
}

/// A symlink.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Link {
    pub path: String,
    /// One in the prefix must exist, and may be a glob with one match.
    pub target: String,
    /// Fills `@FOUND@` in `path` with text out of a bundled file.
    pub find: Option<Find>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Find {
    /// A glob with one match in the prefix.
    pub file: String,
    /// The text that is wanted is the quoted string that follows all of these, in their order.
    pub after: Vec<String>,
}

/// An edit to a packaged file. It must match.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TextPatch {
    /// A glob.
    pub file: String,
    pub from: String,
    /// In an ELF file it may be no longer than `from`, and is padded with NUL, or with slashes if
    /// it ends in one.
    pub to: String,
}

/// A file that a package's install script would generate. It is bundled like the package's own.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Index {
    /// As the packages would have it. Its directory must be theirs, and may be a glob.
    pub path: String,
    #[serde(default)]
    pub text: String,
    /// Globs of the packages' files, to follow the text in this order.
    #[serde(default)]
    pub concatenate: Vec<String>,
}

/// Files that a package's own program has to write. Only a built-in definition may have one. Paths
/// are as the packages have them, and may be globs.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Trigger {
    /// What it makes, for messages.
    pub name: String,
    /// It runs if this matches, and so does the first of `programs`.
    pub when: String,
    /// What the script may start, with `run`.
    pub programs: Vec<String>,
    /// The files that the script finds below its working directory.
    pub reads: Vec<String>,
    /// The paths that it finds in the file `list`.
    pub lists: Vec<String>,
    /// The files to bundle afterwards.
    pub writes: Vec<String>,
    /// For the toolbox's shell.
    pub script: String,
}
