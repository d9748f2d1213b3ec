//! How much a tree may ask for. Each limit is far above real use; past one, we refuse and name it.

/// A file that is rendered, its rendering, and any one string that a template builds.
pub const MAX_TEXT_BYTES: usize = 32 << 20;

/// Lists and mappings inside each other, in YAML, JSON and templates.
pub const MAX_NESTING: usize = 100;

/// Scalars, lists and mappings written in one YAML or JSON document.
pub const MAX_DOCUMENT_VALUES: usize = 1_000_000;

/// What the aliases of one YAML document, or the repeated includes of a pillar, may add.
pub const MAX_ALIAS_BYTES: usize = 32 << 20;

/// Names, literals, operators and stretches of text in one template.
pub const MAX_TEMPLATE_TOKENS: usize = 1_000_000;

/// As minijinja counts them: about 6 for a macro call and 11 for an include.
pub const MAX_TEMPLATE_RECURSION: usize = 500;

/// Half of the usual stack of a main thread.
pub const MAX_TEMPLATE_STACK: usize = 4 << 20;

/// Instructions that one rendering may run, with all that it imports.
pub const MAX_TEMPLATE_STEPS: u64 = 10_000_000;

/// Values that the filters, operators and methods of one rendering, and of those it starts, may visit or build.
pub const MAX_TEMPLATE_WORK: usize = 10_000_000;

/// Items in one list of a template.
pub const MAX_LIST_ITEMS: usize = 1_000_000;

/// Numbers in one `range()`, as in Jinja's sandbox.
pub const MAX_RANGE: usize = 100_000;

/// Operators and brackets that one expression chains together, plus the open `elif`s around it.
pub const MAX_EXPRESSION_DEPTH: usize = 400;

/// Names, literals and signs in the expression of a `json_query`.
pub const MAX_QUERY_TOKENS: usize = 1000;

/// Renderings started from inside each other, as by `slsutil.renderer`.
pub const MAX_NESTED_RENDERINGS: usize = 8;

/// Backtracking steps in one search for a regular expression.
pub const MAX_REGEX_BACKTRACKING: usize = 10_000_000;

/// For a YAML or JSON document that is being read.
pub fn check_document(depth: usize, values: usize) -> Result<(), String> {
    if depth > MAX_NESTING {
        Err(format!(
            "nested deeper than the limit of {MAX_NESTING} levels"
        ))
    } else if values > MAX_DOCUMENT_VALUES {
        Err(format!(
            "the document has more than the limit of {MAX_DOCUMENT_VALUES} values"
        ))
    } else {
        Ok(())
    }
}
