//! Arguments, wiring and printing.

mod agents;
mod ask;
mod auth;
mod author;
mod compare;
mod connect;
mod console;
mod doctor;
mod duties;
mod eval;
mod explain;
mod local;
mod manual;
mod mcp;
mod models;
mod output;
mod providers;
mod run;
mod runs;
mod runtime;
mod scoreboard;
mod serve;
mod sessions;
mod setup;
mod signal;
mod spec;
mod terminal;
mod trust;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use clap::{CommandFactory, Parser, Subcommand};
use output::{Failure, Outcome, print_json, print_table, say, tell, warn};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::config::Env;

#[derive(Parser)]
#[command(name = "superqode", version, about, args_conflicts_with_subcommands = true)]
#[command(
    override_usage = "superqode [OPTIONS]\n       superqode -p [OPTIONS] [PROMPT]...\n       superqode <COMMAND>"
)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    /// Run one prompt, after any piped input, and print the answer
    #[arg(long, short)]
    print: bool,
    /// Start on this screen of `:connect`, or with this agent or model
    #[arg(long, value_name = "ID", num_args = 1..=3, conflicts_with = "print")]
    connect: Option<Vec<String>>,
    #[arg(hide = true)]
    prompt: Vec<String>,
    #[command(flatten)]
    run: run::RunArgs,
}

#[derive(Subcommand)]
enum Command {
    /// Serve an editor or a benchmark
    #[command(subcommand)]
    Serve(serve::ServeCommand),
    /// Write, check, run and inspect harness specs
    #[command(subcommand)]
    Harness(HarnessCommand),
    /// Grant, list or revoke what a workspace may do
    Trust(trust::TrustArgs),
    /// Offer the harnesses as MCP tools, or list and check the MCP servers
    Mcp(mcp::McpArgs),
    /// List and check the runtimes that a harness can run on
    #[command(subcommand)]
    Runtime(runtime::RuntimeCommand),
    /// List, show, export and delete stored sessions
    #[command(subcommand)]
    Sessions(sessions::SessionsCommand),
    /// List and check the routes to a model
    #[command(subcommand)]
    Providers(providers::ProvidersCommand),
    /// List, describe and check the ACP agents that can serve as a harness
    #[command(subcommand)]
    Agents(agents::AgentsCommand),
    /// List models, with their context sizes and prices
    Models(models::ModelsArgs),
    /// Store, list and remove API keys
    #[command(subcommand)]
    Auth(auth::AuthCommand),
    /// Connect to a remote agent, over A2A or UHP
    #[command(subcommand)]
    Connect(connect::ConnectCommand),
    /// Set up a local model
    #[command(subcommand)]
    Local(local::LocalCommand),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Write the man pages into a folder
    Man { folder: PathBuf },
}

#[derive(Subcommand)]
enum HarnessCommand {
    #[command(flatten)]
    Author(author::AuthorCommand),
    /// List the built-in harnesses
    ListTemplates {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Check that a spec loads, and list what in it is not acted on
    Validate {
        #[command(flatten)]
        harness: spec::Inspect,
        /// The same as `harness schema`
        #[arg(long, hide = true)]
        schema: bool,
    },
    /// Check that a harness can run on this machine
    Doctor(spec::InspectRun),
    /// Say what a harness may do here, and where each setting came from
    Explain(spec::InspectRun),
    /// Run one prompt. Nobody is asked: what would ask is denied
    Run(Box<run::HarnessRunArgs>),
    /// List the stored runs, newest first
    Runs(runs::RunsArgs),
    /// Print the events of a run
    Events(runs::EventsArgs),
    /// Run tasks with several specs, and compare the results
    Eval(Box<eval::EvalArgs>),
    /// Compare Harbor jobs, task by task
    Compare(compare::CompareArgs),
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let env = Arc::new(Env::from_process());
    log_to_stderr(&env);
    // Unboxed, each copy of this large future would take its room on the stack.
    block_on(Box::pin(dispatch(cli, env))).unwrap_or_else(Failure::report)
}

/// Only our own records: a library's may hold a header or a URL with a key in it.
fn log_to_stderr(env: &Env) {
    let level = env.first(&["SUPERQODE_LOG", "RUST_LOG"]).and_then(|level| level.parse().ok());
    let ours = Targets::new().with_target("superqode", level.unwrap_or(Level::WARN));
    let lines = tracing_subscriber::fmt::layer().without_time().with_target(false);
    let lines = lines.log_internal_errors(false).with_writer(std::io::stderr);
    tracing_subscriber::registry().with(lines).with(ours).init();
}

fn block_on(command: impl Future<Output = Outcome>) -> Outcome {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(command);
    // A thread that still waits on stdin must not hold up the exit.
    runtime.shutdown_background();
    outcome
}

async fn dispatch(cli: Cli, env: Arc<Env>) -> Outcome {
    let command = match cli.command {
        Some(command) => command,
        None if cli.print => return run::print(cli.prompt, cli.run, env).await,
        None if cli.prompt.is_empty() => return terminal::run(cli.connect, cli.run, env).await,
        None => return Err(no_command(&cli.prompt[0])),
    };
    match command {
        Command::Serve(command) => serve::run(command, env).await,
        Command::Harness(command) => harness(command, env).await,
        Command::Mcp(args) => mcp::run(args, env).await,
        Command::Runtime(command) => runtime::run(command, env).await,
        Command::Trust(args) => trust::run(args, &env),
        Command::Sessions(command) => sessions::run(command, &env).await,
        Command::Providers(command) => providers::run(command, env).await,
        Command::Agents(command) => agents::run(command, &env).await,
        Command::Models(args) => models::run(args, env).await,
        Command::Connect(command) => connect::run(command, &env).await,
        Command::Auth(command) => auth::run(command, &env),
        Command::Local(local::LocalCommand::Init(args)) => local::init(args, env).await,
        Command::Completions { shell } => manual::completions(shell, Cli::command()),
        Command::Man { folder } => manual::man(&folder, Cli::command()),
    }
}

async fn harness(command: HarnessCommand, env: Arc<Env>) -> Outcome {
    match command {
        HarnessCommand::Author(command) => author::run(command, &env),
        HarnessCommand::ListTemplates { json } => spec::list_templates(json),
        HarnessCommand::Validate { schema: true, .. } => {
            author::run(author::AuthorCommand::Schema { json: true }, &env)
        }
        HarnessCommand::Validate { harness, .. } => spec::validate(&harness, &env),
        HarnessCommand::Doctor(args) => doctor::doctor(&args, &env).await,
        HarnessCommand::Explain(args) => explain::explain(&args, &env).await,
        HarnessCommand::Run(args) => run::harness_run(*args, env).await,
        HarnessCommand::Runs(args) => runs::runs(args, &env),
        HarnessCommand::Events(args) => runs::events(args, &env),
        HarnessCommand::Eval(args) => eval::run(*args, env).await,
        HarnessCommand::Compare(args) => compare::run(&args, &env),
    }
}

fn no_command(word: &str) -> Failure {
    let cli = Cli::command();
    let hint =
        crate::event::text::did_you_mean(word, cli.get_subcommands().map(|it| it.get_name()));
    let word = crate::event::text::one_line(word, 60);
    Failure::new(format!("`{word}` is no command.{hint} To run a prompt, add -p."))
}
