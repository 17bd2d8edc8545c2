//! Recipes: what is asked for.

mod settings;

pub use settings::{Account, Check, Fit, FitTime, ImageSettings, PathPlace};
