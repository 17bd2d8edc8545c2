//! Workspaces. The tests with `docker` in their names use the engine that `DOCKER_HOST` names.

mod create;
mod engine;
mod exec;
mod git_server;
mod images;
mod launcher;
mod removal;
mod terminal;
mod token;
mod tunnel;
mod usage;
