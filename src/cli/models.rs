//! `superqode models`: the catalog, merged with what servers list.

use std::process::ExitCode;
use std::sync::Arc;

use clap::{Args, ValueEnum};
use futures::future::join_all;
use serde_json::{Value, json};

use super::{Failure, Outcome, print_json, print_table, tell, warn};
use crate::config::Env;
use crate::event::text::counted;
use crate::model::Models;
use crate::model::catalog::{self, Catalog, ModelInfo};
use crate::model::provider::{Kind, Provider, Providers, SetupError};

#[derive(Args)]
pub struct ModelsArgs {
    /// Only this provider's, or `local` for every local server's
    #[arg(long, short)]
    provider: Option<String>,
    /// Only models whose PROVIDER/ID holds this text
    #[arg(long, short, value_name = "TEXT")]
    search: Option<String>,
    /// Only models that can do this
    #[arg(long, value_enum, value_delimiter = ',')]
    cap: Vec<Ability>,
    /// Only models that are known to cost nothing
    #[arg(long)]
    free: bool,
    /// Only models whose input costs at most this many US dollars for a million tokens
    #[arg(long, value_name = "USD")]
    max_price: Option<f64>,
    #[arg(long, value_enum, default_value = "provider")]
    sort: Order,
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// First download the newest catalog from models.dev
    #[arg(long)]
    refresh: bool,
    /// Also ask the hosted providers that have a key
    #[arg(long)]
    live: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Ability {
    Tools,
    Vision,
    Reasoning,
}

impl Ability {
    fn of(self, info: &ModelInfo) -> bool {
        let known = match self {
            Self::Tools => info.tools,
            Self::Vision => info.vision,
            Self::Reasoning => info.reasons,
        };
        known == Some(true)
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum Order {
    Provider,
    Price,
    Context,
}

pub struct Row<'a> {
    provider: &'a Provider,
    info: ModelInfo,
    /// The provider's server listed it just now.
    live: bool,
}

impl<'a> Row<'a> {
    pub fn new(provider: &'a Provider, info: ModelInfo) -> Self {
        Self { provider, info, live: false }
    }

    fn reference(&self) -> String {
        format!("{}/{}", self.provider.id, self.info.id)
    }

    pub fn to_json(&self) -> Value {
        let info = &self.info;
        json!({
            "provider": self.provider.id,
            "id": info.id,
            "reference": self.reference(),
            "context_window": info.window,
            "max_output": info.max_output,
            "tools": info.tools,
            "vision": info.vision,
            "reasoning": info.reasons,
            "deprecated": info.deprecated,
            "billing": self.provider.kind.billing(),
            "input_price": info.prices.map(|prices| prices.input),
            "output_price": info.prices.map(|prices| prices.output),
            "source": if self.live { "live" } else { "catalog" },
        })
    }

    fn cells(&self) -> [String; 4] {
        let info = &self.info;
        let window = info.window.map_or("unknown".to_owned(), |tokens| tokens.to_string());
        [self.reference(), window, info.price(self.provider.kind), info.marks()]
    }
}

pub fn print_models(rows: &[Row]) -> Result<(), Failure> {
    print_table(["MODEL", "CONTEXT", "$/M IN / OUT", "CAN"], rows.iter().map(Row::cells))
}

pub async fn run(args: ModelsArgs, env: Arc<Env>) -> Outcome {
    let (providers, models) = (Providers::load(&env)?, Models::new(env.clone()));
    let chosen = match args.provider.as_deref() {
        Some("local") => providers.iter().filter(|it| it.kind == Kind::Local).collect(),
        Some(name) => vec![providers.get(name)?],
        // A plan repeats the models of its vendor.
        None => {
            let listed = |it: &&Provider| it.kind == Kind::Hosted || it.check(&env).is_ok();
            providers.iter().filter(listed).collect::<Vec<_>>()
        }
    };
    if args.refresh {
        let count = catalog::refresh(models.http(), &providers, &env).await;
        let count =
            count.map_err(|why| Failure::new(format!("The catalog is unchanged: {why}")))?;
        tell(format_args!("The catalog now has {}.", counted(count, "model")));
    }
    let catalog = Catalog::load(&env);
    let source = Source { catalog: &catalog, models: &models, env: &env, live: args.live };
    let mut rows = source.rows(&chosen).await?;
    args.arrange(&mut rows);
    if args.json {
        print_json(&rows.iter().map(Row::to_json).collect::<Vec<_>>())?;
    } else if rows.is_empty() {
        tell("No model matches.");
    } else {
        print_models(&rows)?;
    }
    if !args.json && rows.iter().any(|row| !row.live) {
        let copy = if catalog.is_bundled() { "the bundled copy" } else { "your copy" };
        let date = catalog.date();
        tell(format_args!("Hosted models: {copy} of models.dev, {date}. --refresh renews it."));
    }
    Ok(ExitCode::SUCCESS)
}

struct Source<'a> {
    catalog: &'a Catalog,
    models: &'a Models,
    env: &'a Arc<Env>,
    live: bool,
}

impl Source<'_> {
    /// A provider that fails is an error if it is the only one, and else leaves its catalog rows.
    async fn rows<'a>(&self, chosen: &[&'a Provider]) -> Result<Vec<Row<'a>>, SetupError> {
        let alone = chosen.len() == 1;
        let of_one = async |provider: &'a Provider| {
            let known = self.catalog.models(provider);
            let asks = (self.live || known.is_empty())
                && provider.lists_models()
                && (alone || provider.check(self.env).is_ok());
            let listed = match asks {
                true => self.models.listed(provider).await,
                false => Ok(Vec::new()),
            };
            match listed {
                Err(error) if alone => return Err(error),
                Err(ref error) if provider.kind != Kind::Local => {
                    warn(format_args!("{}: {error}", provider.id));
                }
                _ => {}
            }
            Ok(merge(provider, listed.unwrap_or_default(), known))
        };
        let rows = join_all(chosen.iter().copied().map(of_one)).await;
        Ok(rows.into_iter().collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
    }
}

/// What the server says comes first, and the catalog fills its gaps.
fn merge(provider: &Provider, listed: Vec<ModelInfo>, known: Vec<ModelInfo>) -> Vec<Row<'_>> {
    let by_id = |info: ModelInfo| (info.id.clone(), Row::new(provider, info));
    let mut rows: std::collections::BTreeMap<_, _> = known.into_iter().map(by_id).collect();
    for info in listed {
        let info = match rows.get(&info.id) {
            Some(known) => info.or(&known.info),
            None => info,
        };
        rows.insert(info.id.clone(), Row { provider, info, live: true });
    }
    rows.into_values().collect()
}

impl ModelsArgs {
    fn arrange(&self, rows: &mut Vec<Row>) {
        let text = self.search.as_deref().unwrap_or_default().to_lowercase();
        let price = |row: &Row| row.info.prices.map_or(f64::INFINITY, |prices| prices.input);
        rows.retain(|row| {
            row.reference().to_lowercase().contains(&text)
                && self.cap.iter().all(|ability| ability.of(&row.info))
                && self.max_price.is_none_or(|most| price(row) <= most)
                && (!self.free || row.info.prices.is_some_and(|it| it.input + it.output == 0.0))
        });
        match self.sort {
            Order::Provider => {}
            Order::Price => rows.sort_by(|a, b| price(a).total_cmp(&price(b))),
            Order::Context => rows.sort_by_key(|row| std::cmp::Reverse(row.info.window)),
        }
        rows.truncate(self.limit.unwrap_or(usize::MAX));
    }
}
