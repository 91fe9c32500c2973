//! `fetch`: a web page or a text file, by its URL.

use std::path::Path;
use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use super::{Tool, ToolCx, ToolError};
use crate::event::{Label, Outcome, ToolKind};
use crate::host::web::Page;

const PATIENCE: Duration = Duration::from_secs(60);
const MOST_REDIRECTS: usize = 5;

pub struct Fetch;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    url: String,
}

#[async_trait]
impl Tool for Fetch {
    type Args = Args;
    const NAME: &'static str = "fetch";
    const DESCRIPTION: &'static str = "Get a web page as text.";
    /// A URL can carry data out, so a sub-agent that only reads does not get it.
    const READS_ONLY: bool = false;

    fn label(&self, args: &Args, _: &Path) -> Label {
        Label::new(ToolKind::Fetch, &format!("Fetch {}", args.url))
    }

    async fn run(&self, args: Args, cx: &ToolCx<'_>) -> Result<Outcome, ToolError> {
        let url = Url::parse(args.url.trim());
        let mut url = url.map_err(|why| ToolError::new(format!("`url` is no URL: {why}.")))?;
        for _ in 0..=MOST_REDIRECTS {
            let permit = cx.host.gate.fetch(cx.call, url).await?;
            let page = tokio::time::timeout(PATIENCE, cx.host.web.get(permit)).await;
            let late = |_| format!("The server gave no whole answer in {} s.", PATIENCE.as_secs());
            match page.map_err(late).map_err(ToolError::new)?? {
                Page::Moved(to) => url = to,
                Page::Text { status, text } => {
                    let text = cx.host.shell.excerpt(cx.call.id, &text);
                    return Ok(match status {
                        200..300 => Outcome::ok(text),
                        _ => Outcome::failed(format!("HTTP {status}\n{text}")),
                    });
                }
            }
        }
        Err(ToolError::new(format!("The server redirected more than {MOST_REDIRECTS} times.")))
    }
}
