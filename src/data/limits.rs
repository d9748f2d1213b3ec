//! How much a tree may ask for. Each limit is far above real use; past one, we refuse and name it.

/// A file that is rendered, its rendering, and any one string that a template builds.
pub const MAX_TEXT_BYTES: usize = 32 << 20;

/// Lists and mappings inside each other, in YAML, JSON and templates.
pub const MAX_NESTING: usize = 100;

/// What the aliases of one YAML document may add to it, counting 32 bytes for each value.
pub const MAX_ALIAS_BYTES: usize = 32 << 20;

/// Instructions that one rendering may run, with all that it imports.
pub const MAX_TEMPLATE_STEPS: u64 = 20_000_000;

/// Values that the filters, operators and methods of one rendering may visit or build.
pub const MAX_TEMPLATE_WORK: usize = 20_000_000;

/// Items in one list of a template.
pub const MAX_LIST_ITEMS: usize = 1_000_000;

/// Numbers in one `range()`, as in Jinja's sandbox.
pub const MAX_RANGE: usize = 100_000;

/// Operators and brackets that one expression chains together, plus the open `elif`s around it.
pub const MAX_EXPRESSION_DEPTH: usize = 400;

/// Renderings started from inside each other, as by `slsutil.renderer`.
pub const MAX_NESTED_RENDERINGS: usize = 8;

/// Backtracking steps in one search for a regular expression.
pub const MAX_REGEX_BACKTRACKING: usize = 10_000_000;
