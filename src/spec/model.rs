//! `model_policy`, and the settings that result from its layers: profile, pack, scalars, `config`.

use std::time::Duration;

use super::tools::ToolProfile;
use super::word::{same_word, section, words};
use super::{Flavor, FreeForm, Spec};

section! {
    ModelPolicy {
        /// `provider/model`, or a bare id. Flags and variables come first. See docs/models.md.
        primary: Option<String>,
        /// Tried in order when the primary is unreachable or overloaded. Off when a flag or a
        /// variable names the model.
        fallbacks: Vec<String>,
        /// `coding` or `workbench`: the usual. `core`: four tools and the short prompt.
        /// `ds4-coding`, `ds4-fast-local`, `gemma4-coding` and `laguna-coding`: the short prompt
        /// and one call at a time. `no-tool`: no tools, temperature 0.2, reasoning off.
        profile: Option<String>,
        /// A family's temperature: `qwen-coder` 0.1; `devstral` 0.15; `qwen3`, `gemma4`, `ds4`,
        /// `glm`, `minimax` and `gpt-oss` 0.2; `laguna` and `kimi` none. Without it, the model's id
        /// picks one.
        pack: Option<String>,
        /// Without it: the pack's.
        temperature: Option<f64>,
        /// In tokens. Without it: the model's.
        context_window: Option<u32>,
        /// How long the model thinks. Without it: the provider's default.
        reasoning: Option<Reasoning>,
        /// `prompt` describes the tools in the prompt and reads calls from the text. Without it:
        /// `native`, unless the model is known to have no native calls.
        tool_call_format: Option<ToolCallFormat>,
        /// Not acted on.
        local_hardware: Option<String>,
        /// More settings for the model.
        config: ModelConfig,
    }
}

section! {
    ModelConfig {
        /// The provider of `primary`, which is then a whole model id.
        provider: Option<String>,
        /// Wins over `model_policy.temperature`.
        temperature: Option<f64>,
        /// Wins over `model_policy.reasoning`.
        reasoning: Option<Reasoning>,
        /// Wins over `model_policy.tool_call_format`.
        tool_call_format: Option<ToolCallFormat>,
        /// Which tools there are. `core`: read, write, edit and bash. Without it: `full`.
        /// `standard` has no effect.
        tool_profile: Option<ToolProfile>,
        /// Whether the reads of one reply run side by side. They do, unless the profile says
        /// otherwise.
        parallel_tools: Option<bool>,
        /// Model requests in one turn. 0, or without it: no limit.
        max_iterations: Option<u32>,
        /// The built-in prompt. Without it: the profile's, usually `full`.
        system_level: Option<SystemLevel>,
        /// Seconds that a model may take to start its answer.
        first_byte_timeout: u32 = 600,
        /// Seconds that a model may be silent in the middle of it. Keep-alives stretch both limits:
        /// see docs/wires.md.
        idle_timeout: u32 = 300,
        #[serde(flatten)]
        other: FreeForm,
    }
}

words! {
    #[derive(PartialOrd, Ord)]
    Reasoning {
        Off = "off" | "none" | "false" | "no",
        Low = "low" | "minimal",
        Medium = "medium",
        High = "high",
        Max = "max" | "xhigh",
    }
}

words! {
    #[derive(Default)]
    ToolCallFormat {
        #[default]
        Native = "native" | "strict-json" | "compact-json",
        /// Schemas go in the prompt, and calls come back as text.
        Prompt = "prompt" | "prompt-json" | "in-text" | "text" | "xml",
    }
}

words! {
    /// Which built-in prompt comes before the agent's own.
    SystemLevel {
        None = "none",
        NoTool = "no_tool",
        Core = "core" | "minimal",
        Full = "full" | "standard" | "expert",
    }
}

/// How to call one model.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ModelSettings {
    pub temperature: Option<f64>,
    pub reasoning: Option<Reasoning>,
    pub tool_call_format: ToolCallFormat,
    pub context_window: Option<u32>,
    pub first_byte_timeout: Duration,
    pub idle_timeout: Duration,
}

/// What a `model_policy.profile` stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ModelProfile {
    Coding,
    Core,
    /// For a small model: the short prompt, and one call at a time.
    Compact,
    NoTool,
}

const PROFILES: &[(&str, ModelProfile)] = &[
    ("coding", ModelProfile::Coding),
    ("workbench", ModelProfile::Coding),
    ("core", ModelProfile::Core),
    ("ds4-coding", ModelProfile::Compact),
    ("ds4-fast-local", ModelProfile::Compact),
    ("gemma4-coding", ModelProfile::Compact),
    ("laguna-coding", ModelProfile::Compact),
    ("no-tool", ModelProfile::NoTool),
];

/// Defaults for a family of models.
pub(super) struct Pack {
    name: &'static str,
    /// Parts of the model ids that belong to it.
    ids: &'static [&'static str],
    temperature: Option<f64>,
}

const PACKS: &[Pack] = &[
    Pack {
        name: "qwen-coder",
        ids: &["qwen-coder", "qwen3-coder", "qwen2.5-coder"],
        temperature: Some(0.1),
    },
    Pack { name: "devstral", ids: &["devstral"], temperature: Some(0.15) },
    Pack { name: "qwen3", ids: &["qwen3"], temperature: Some(0.2) },
    Pack { name: "gemma4", ids: &["gemma4", "gemma-4"], temperature: Some(0.2) },
    Pack { name: "ds4", ids: &["ds4"], temperature: Some(0.2) },
    Pack { name: "glm", ids: &["glm"], temperature: Some(0.2) },
    Pack { name: "minimax", ids: &["minimax"], temperature: Some(0.2) },
    Pack { name: "gpt-oss", ids: &["gpt-oss"], temperature: Some(0.2) },
    Pack { name: "laguna", ids: &["laguna"], temperature: None },
    Pack { name: "kimi", ids: &["kimi"], temperature: None },
];

impl ModelPolicy {
    pub(super) fn named_profile(&self) -> Option<ModelProfile> {
        let named = self.profile.as_deref()?;
        PROFILES.iter().find(|(name, _)| same_word(name, named)).map(|(_, profile)| *profile)
    }

    pub(super) fn named_pack(&self) -> Option<&'static Pack> {
        PACKS
            .iter()
            .find(|pack| self.pack.as_deref().is_some_and(|name| same_word(name, pack.name)))
    }
}

/// The pack with the longest match in a model's id.
fn pack_of(model: &str) -> Option<&'static Pack> {
    let model = model.to_lowercase();
    let ids = PACKS.iter().flat_map(|pack| pack.ids.iter().map(move |id| (id, pack)));
    ids.filter(|(id, _)| model.contains(**id)).max_by_key(|(id, _)| id.len()).map(|(_, pack)| pack)
}

impl Spec {
    pub(super) fn model_profile(&self) -> ModelProfile {
        match self.flavor {
            Flavor::NoTool => ModelProfile::NoTool,
            _ => self.model_policy.named_profile().unwrap_or(ModelProfile::Coding),
        }
    }

    /// The settings for the model with this id, which picks the pack if the spec names none.
    pub fn model_settings(&self, model: &str) -> ModelSettings {
        let (policy, config) = (&self.model_policy, &self.model_policy.config);
        let pack = policy.named_pack().or_else(|| pack_of(model));
        let plain = self.model_profile() == ModelProfile::NoTool;
        let temperature = pack.and_then(|pack| pack.temperature).or(plain.then_some(0.2));
        let tool_call_format = config.tool_call_format.or(policy.tool_call_format);
        ModelSettings {
            temperature: config.temperature.or(policy.temperature).or(temperature),
            reasoning: config.reasoning.or(policy.reasoning).or(plain.then_some(Reasoning::Off)),
            tool_call_format: tool_call_format.unwrap_or_default(),
            context_window: policy.context_window.filter(|tokens| *tokens > 0),
            first_byte_timeout: Duration::from_secs(config.first_byte_timeout.into()),
            idle_timeout: Duration::from_secs(config.idle_timeout.into()),
        }
    }

    pub fn system_level(&self) -> SystemLevel {
        self.model_policy.config.system_level.unwrap_or(match self.model_profile() {
            ModelProfile::Coding => SystemLevel::Full,
            ModelProfile::Core | ModelProfile::Compact => SystemLevel::Core,
            ModelProfile::NoTool => SystemLevel::NoTool,
        })
    }

    /// The built-in prompt, then the agent's own.
    pub fn system_prompt(&self) -> String {
        let (role, own) =
            self.agent().map_or(("", ""), |it| (it.role.trim(), it.system_prompt.trim()));
        let role = if role.is_empty() { String::new() } else { format!("Your role: {role}\n") };
        format!("{}\n\n{role}{own}", self.built_in_prompt()).trim().to_owned()
    }

    /// The start of the system prompt, which is ours.
    pub fn built_in_prompt(&self) -> &'static str {
        super::templates::prompt(self.system_level()).trim()
    }

    /// The most model requests in one turn: the lower of the agent's limit and the policy's.
    pub fn max_iterations(&self) -> Option<u32> {
        let limits =
            [self.agent().and_then(|a| a.max_iterations), self.model_policy.config.max_iterations];
        limits.into_iter().flatten().filter(|limit| *limit > 0).min()
    }

    /// Whether the reads of one reply may run side by side.
    pub fn parallel_tools(&self) -> bool {
        let usual = self.model_profile() != ModelProfile::Compact;
        self.model_policy.config.parallel_tools.unwrap_or(usual)
    }
}
