//! What a recipe's apt packages hold, whether or not it is bundled.

use super::Builder;
use super::plan::Plan;
use crate::bundle::Rules;
use crate::recipe::{self, WrittenRecipe};
use crate::source::apt::{self, Deb, Installed};
use crate::support::error::Result;
use crate::support::path::ImagePath;
use crate::support::platform::Arch;
use crate::support::tree::Tree;

pub struct Packaged {
    /// At the packages' own paths, less what the recipe excludes.
    pub files: Tree,
    /// Those of the named packages, at their places in the prefix.
    pub commands: Vec<ImagePath>,
    pub shell: ImagePath,
}

impl Builder {
    pub fn packaged(&self, recipe: &WrittenRecipe, arch: Arch) -> Result<Packaged> {
        let pins = self.pins(recipe, &[arch])?;
        let fetcher = self.fetcher(&pins, arch);
        let Plan { recipe, layout, apt, .. } = Plan::resolve(&recipe.resolve(arch)?, fetcher)?;
        let (installed, rules) = (apt::install(fetcher, &recipe, &apt)?, Rules::of(&recipe)?);

        let names = recipe.all(|it| &it.apt.packages).map(|spec| recipe::package_name(spec));
        let debs = names.filter_map(|name| installed.package(name));
        let commands = debs.flat_map(|deb| commands_of(deb, &installed));
        let mut commands: Vec<ImagePath> = commands
            .filter(|it| !rules.exclude.covers(it))
            .map(|it| layout.place(it).into())
            .collect();
        commands.sort();
        commands.dedup();

        let mut files = installed.tree;
        let excluded: Vec<_> = files
            .iter()
            .map(|(path, _)| path)
            .filter(|it| rules.exclude.covers(it))
            .cloned()
            .collect();
        excluded.iter().for_each(|path| files.remove(path));
        Ok(Packaged { files, commands, shell: layout.shell() })
    }
}

/// A package with no commands stands for its dependencies.
fn commands_of<'a>(deb: &'a Deb, installed: &'a Installed) -> Vec<&'a ImagePath> {
    let others =
        installed.dependencies(deb).filter(|it| deb.commands.is_empty() && !it.is_administrative);
    others.chain([deb]).flat_map(|it| &it.commands).collect()
}
