//! What the benchmarks need besides the product and its peers. It shares no code with the product.

mod commits;
mod floor;
mod load;
mod proxy;
mod registry;
mod server_log;

use clap::Parser;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

#[derive(Parser)]
enum Tool {
    /// Create a topic that the cleaner leaves alone, and fill it
    Load(load::Load),
    /// Commit an offset for each partition of a topic, in many groups
    Commits(commits::Commits),
    /// Fetch a topic and discard the bytes: the least that any reader has to do
    Floor(floor::Floor),
    /// Forward a loopback port to another, with a delay
    Proxy(proxy::Proxy),
    /// Serve the schema of the Avro keys on a loopback port
    Registry(registry::Registry),
    /// Print a server log in which one line in a hundred is the cleaner's
    ServerLog(server_log::ServerLog),
}

fn main() -> Result {
    match Tool::parse() {
        Tool::Load(load) => load.run(),
        Tool::Commits(commits) => commits.run(),
        Tool::Floor(floor) => floor.run(),
        Tool::Proxy(proxy) => proxy.run(),
        Tool::Registry(registry) => registry.run(),
        Tool::ServerLog(log) => log.run(),
    }
}
