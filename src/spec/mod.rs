//! The HarnessSpec: finding, reading, inheriting and checking one.

pub mod agents;
mod backend;
mod check;
mod choose;
mod decode;
mod diff;
pub mod document;
mod error;
mod execution;
mod find;
mod format;
mod gates;
mod json;
mod load;
mod mcp;
mod mcp_name;
mod model;
mod node;
mod planned;
pub mod routes;
mod schema;
pub mod templates;
#[cfg(test)]
mod tests;
mod tools;
mod unused;
mod word;
mod workflow;
mod write;

pub use backend::{Backend, Credentials, Written, external};
pub use choose::project_config_choosing;
pub use diff::Change;
pub use error::{Place, Source, SpecError};
pub use execution::{
    Ability, Category, ExecutionConfig, ExecutionPolicy, PermissionRule, Profile, RuleAction,
    SandboxMode, split_pattern,
};
pub use find::{
    Choice, Search, beneath_local, choices, every_harness, load_named, resolve, written_harnesses,
};
pub use format::{Agent, Context, Flavor, Runtime, RuntimeConfig, Spec, USER_STATE};
pub use gates::{Budget, CheckStep, Hook, HookPoint};
pub use load::{Chooser, Loaded, Origin, expand_path};
pub use mcp::{McpFiles, McpServer, McpTransport, is_mcp_fault, read_mcp_file};
pub use mcp_name::{claudes_mcp_name, mcp_name, mcp_spellings, safe_name};
pub use model::{ModelConfig, ModelPolicy, ModelSettings, Reasoning, SystemLevel, ToolCallFormat};
pub use planned::PromptPersistence;
pub use schema::schema;
pub use tools::{restricted_like, tool_names};
pub use unused::Unused;
pub use word::UnknownWord;
pub use workflow::{Preset, Recursion, WorkflowMode, WritePolicy};
pub use write::yaml;

/// A mapping whose keys are the user's own.
pub type FreeForm = serde_json::Map<String, serde_json::Value>;
