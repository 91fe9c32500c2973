//! `superqode mcp`, `mcp list` and `mcp doctor`.

use std::net::{IpAddr, Ipv4Addr};
use std::process::ExitCode;
use std::sync::Arc;

use clap::{Args, Subcommand};
use tokio::net::TcpListener;

use super::spec::{Inspect, SpecArgs, current_workspace};
use super::{Failure, Outcome, print_json, print_table, say, signal, tell, warn};
use crate::config::Env;
use crate::serve::mcp::Harnesses;
use crate::session::mcp_health::{self, NO_SERVERS, Row, State};
use crate::session::trust::review;
use crate::spec::is_mcp_fault;

const SHORTEST_TOKEN: usize = 16;

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct McpArgs {
    #[command(subcommand)]
    command: Option<McpCommand>,
    #[command(flatten)]
    harness: SpecArgs,
    /// Serve streamable HTTP instead of stdio. Clients send SUPERQODE_MCP_TOKEN as a Bearer token
    #[arg(long)]
    http: bool,
    /// A loopback address
    #[arg(long, default_value = "127.0.0.1", value_parser = loopback, requires = "http")]
    host: IpAddr,
    /// 0 takes any free port
    #[arg(long, default_value_t = 8765, requires = "http")]
    port: u16,
}

#[derive(Subcommand)]
enum McpCommand {
    /// List the servers that are configured here. Starts nothing
    List(Inspect),
    /// Start each server that a session here would use, and say what it offers or why it fails
    Doctor(Inspect),
}

pub async fn run(mut args: McpArgs, env: Arc<Env>) -> Outcome {
    match args.command.take() {
        Some(command) => inspect(command, env).await,
        None => serve(args, env).await,
    }
}

fn loopback(host: &str) -> Result<IpAddr, &'static str> {
    let address = if host == "localhost" { Ok(Ipv4Addr::LOCALHOST.into()) } else { host.parse() };
    address.ok().filter(IpAddr::is_loopback).ok_or("there is no TLS, so only loopback is served")
}

async fn serve(args: McpArgs, env: Arc<Env>) -> Outcome {
    let harnesses = Harnesses::new(args.harness.search(&env), current_workspace()?, env.clone());
    let stop = signal::stop()?;
    if !args.http {
        harnesses.on_stdio(stop).await.map_err(Failure::new)?;
        return Ok(ExitCode::SUCCESS);
    }
    let given = env.get("SUPERQODE_MCP_TOKEN").map(str::trim);
    if given.is_some_and(|token| token.len() < SHORTEST_TOKEN) {
        let cause = format!("SUPERQODE_MCP_TOKEN must have {SHORTEST_TOKEN} characters or more.");
        return Err(Failure::new(cause));
    }
    let listener = TcpListener::bind((args.host, args.port)).await.map_err(|error| {
        Failure::new(format!("Port {} cannot be opened: {error}. Try --port.", args.port))
    })?;
    tell(format_args!("Serving MCP at http://{}/mcp", listener.local_addr()?));
    let token = given.map_or_else(|| uuid::Uuid::new_v4().simple().to_string(), String::from);
    if given.is_none() {
        tell(format_args!("Clients must send the header Authorization: Bearer {token}"));
    }
    harnesses.on_http(listener, &token, stop).await?;
    Ok(ExitCode::SUCCESS)
}

async fn inspect(command: McpCommand, env: Arc<Env>) -> Outcome {
    let (McpCommand::List(args) | McpCommand::Doctor(args)) = &command;
    let workspace = current_workspace()?;
    let review = review(&args.load(&workspace, &env)?, &workspace, &env);
    review.warnings.iter().for_each(warn);
    let mut rows = mcp_health::declared(&review, &env);
    let examines = matches!(command, McpCommand::Doctor(_));
    if examines {
        mcp_health::examine(&mut rows, env).await;
    }
    if args.json { print_json(&rows) } else { print_servers(&rows) }?;
    match rows.iter().filter(|row| row.state == State::Failed).count() {
        0 if examines && review.warnings.iter().any(|warning| is_mcp_fault(warning)) => {
            Err(Failure::new("an mcp.json has a fault"))
        }
        0 => Ok(ExitCode::SUCCESS),
        failed => Err(Failure::new(format!("{failed} of {} MCP servers failed", rows.len()))),
    }
}

fn print_servers(rows: &[Row]) -> Result<(), Failure> {
    if rows.is_empty() {
        return say(NO_SERVERS);
    }
    let cells = |row: &Row| {
        let target = crate::event::text::one_line(&row.target, 60);
        [
            row.id.clone(),
            row.state_in_words(),
            row.transport.to_string(),
            target,
            row.source.clone(),
        ]
    };
    print_table(
        ["SERVER", "STATE", "TRANSPORT", "COMMAND OR URL", "FROM"],
        rows.iter().map(cells),
    )?;
    let mut errors = rows.iter().filter_map(|row| Some((&row.id, row.error.as_ref()?)));
    errors.try_for_each(|(id, error)| say(format_args!("{id}: {error}.")))
}
