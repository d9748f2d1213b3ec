//! One rendering. minijinja's filters and objects cannot borrow, so they find it on the thread.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use anyhow::{Result, ensure};
use scoped_tls_hkt::scoped_thread_local;

use super::context::JinjaVariables;
use super::imports::Imports;
use super::options::JinjaOptions;
use super::remembered::Recordings;
use crate::data::Map;
use crate::data::limits::{
    MAX_NESTED_RENDERINGS, MAX_TEMPLATE_STACK, MAX_TEMPLATE_WORK, MAX_TEXT_BYTES,
};
use crate::render::{Environment, TemplateFile};

pub struct Rendering<'a> {
    pub env: &'a dyn Environment,
    pub source: &'a TemplateFile<'a>,
    pub options: JinjaOptions,
    pub context: JinjaVariables<'a>,
    pub imports: RefCell<Imports>,
    pub recordings: Recordings,
    depth: usize,
    budget: Rc<Budget>,
    printed: Cell<usize>,
}

/// Shared with the renderings that this one starts, or each could multiply the limits.
struct Budget {
    work: Cell<usize>,
    stack_start: usize,
}

/// What starting a rendering counts as, in values.
const COST_OF_A_RENDERING: usize = 1000;

const BYTES_IN_A_VALUE: usize = 64;

scoped_thread_local!(static CURRENT: for<'a> &'a Rendering<'a>);

impl<'a> Rendering<'a> {
    pub fn new(
        env: &'a dyn Environment,
        source: &'a TemplateFile,
        variables: &'a Map,
        options: JinjaOptions,
    ) -> Self {
        let (depth, budget) = if CURRENT.is_set() {
            current(|outer| (outer.depth + 1, outer.budget.clone()))
        } else {
            let budget = Budget {
                work: Cell::new(0),
                stack_start: stack_position(),
            };
            (1, Rc::new(budget))
        };
        Self {
            env,
            source,
            options,
            context: JinjaVariables::new(source, variables),
            imports: RefCell::new(Imports::new(source)),
            recordings: Recordings::default(),
            depth,
            budget,
            printed: Cell::new(0),
        }
    }

    /// Makes this the [`current`] rendering while `work` runs.
    pub fn enter<T>(&self, work: impl FnOnce() -> T) -> Result<T> {
        ensure!(
            self.depth <= MAX_NESTED_RENDERINGS,
            "{}: templates render each other deeper than the limit of {MAX_NESTED_RENDERINGS}",
            self.source.origin
        );
        add(
            &self.budget.work,
            COST_OF_A_RENDERING + self.source.bytes.len() / 8,
        );
        Ok(CURRENT.set(self, work))
    }
}

pub fn is_under_way() -> bool {
    CURRENT.is_set()
}

/// For work of our own, which must not bring a template nearer to its limit.
pub fn free_of_charge<T>(work: impl FnOnce() -> T) -> T {
    let spent = current(|run| run.budget.work.get());
    let done = work();
    current(|run| run.budget.work.set(spent));
    done
}

pub fn current<T>(work: impl FnOnce(&Rendering) -> T) -> T {
    CURRENT.with(|run| work(run))
}

/// Counts one operation on so many bytes of text. The engine's own limit on recursion knows nothing
/// of blocks, nor of the renderings around this one, so the stack itself is measured.
pub fn step(bytes: usize) -> Result<()> {
    let used = current(|run| run.budget.stack_start.abs_diff(stack_position()));
    ensure!(
        used <= MAX_TEMPLATE_STACK,
        "templates call each other deeper than the limit of {MAX_TEMPLATE_STACK} bytes of stack"
    );
    spend(1 + bytes / BYTES_IN_A_VALUE)
}

/// Counts text that a filter reads or builds for one item of a list, which no hook sees.
pub fn spend_on_text(bytes: usize) -> Result<()> {
    match bytes / BYTES_IN_A_VALUE {
        0 => Ok(()),
        values => spend(values),
    }
}

#[inline(never)]
fn stack_position() -> usize {
    let marker = 0_u8;
    std::ptr::from_ref(std::hint::black_box(&marker)).addr()
}

/// Counts values that are about to be visited or built.
pub fn spend(values: usize) -> Result<()> {
    let total = current(|run| add(&run.budget.work, values));
    ensure!(
        total <= MAX_TEMPLATE_WORK,
        "the template works through more than the limit of {MAX_TEMPLATE_WORK} values"
    );
    Ok(())
}

/// Counts bytes that are about to be printed.
pub fn count_printed(bytes: usize) -> Result<()> {
    let total = current(|run| add(&run.printed, bytes));
    ensure!(
        total <= MAX_TEXT_BYTES,
        "the template prints more than the limit of {MAX_TEXT_BYTES} bytes"
    );
    Ok(())
}

fn add(counter: &Cell<usize>, amount: usize) -> usize {
    counter.set(counter.get().saturating_add(amount));
    counter.get()
}
