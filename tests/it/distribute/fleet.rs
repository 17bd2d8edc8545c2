//! A registry of bases, with a list of them.

use serde_json::Value;

use super::lab::{Lab, column};
use crate::harness::Ran;
use crate::harness::registry::Registry;

pub struct Fleet {
    pub lab: Lab,
    pub registry: Registry,
    /// The layer of each base.
    pub layers: Vec<String>,
}

impl Fleet {
    /// With `tasks/taskN:v1` for each N below `size`, listed in `bases`.
    pub fn of(size: usize) -> Self {
        let (lab, registry) = (Lab::new(), Registry::open());
        let names: Vec<String> =
            (0..size).map(|n| registry.name(&format!("tasks/task{n}:v1"))).collect();
        let layers =
            names.iter().enumerate().map(|(n, name)| lab.native_base(name, &n.to_string()));
        let layers = layers.collect();
        lab.write("bases", names.join("\n"));
        Self { lab, registry, layers }
    }

    pub fn base(&self, number: usize) -> String {
        self.registry.name(&format!("tasks/task{number}:v1"))
    }

    pub fn image(&self, number: usize) -> String {
        self.registry.name(&format!("agent/task{number}:v1"))
    }

    /// `arguments` starts with the toolbox.
    pub fn overlay(&self, arguments: &str) -> Ran {
        let to = self.registry.name("agent/{name}:{tag}");
        self.lab.ohpack(&format!("overlay {arguments} --bases bases --to {to} --results results"))
    }

    pub fn results(&self) -> Value {
        let lines = self.lab.read("results");
        lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect()
    }

    pub fn statuses(&self) -> Vec<String> {
        column(&self.results(), "status")
    }

    /// How many requests of ohpack's could have changed the registry.
    pub fn writes(&self) -> usize {
        self.registry.count("PUT", "") + self.registry.count("POST", "")
    }
}
