//! Prints statements, with Jinja's scopes made explicit where minijinja's differ.

use std::mem::{replace, take};

use minijinja::machinery::ast::{self, Expr, Stmt};

use super::printer::{Printed, TemplatePrinter};
use super::tags::ImportNote;
use crate::data::ParseError;
use crate::data::limits::MAX_TEXT_BYTES;
use crate::render::jinja::macros::SPECIAL_PARAMETERS;

/// Imports a file where it sees only the globals, and the variables that tell it where it is.
/// It needs a scope of its own: the macros of one scope all see what any of them reads.
const LOADER: &str = "{% macro __load(__name, tplfile, tpldir, tpldot) %}\
                      {% import __name as __module %}{% set __done = __module|__keep %}{% endmacro %}";

impl<'s> TemplatePrinter<'s> {
    pub fn statement(&mut self, statement: &Stmt<'s>) -> Printed {
        // Each arm first moves to the statement's line, so that errors there name that line.
        macro_rules! at {
            ($node:expr) => {{
                self.reach_outside_tag($node.span());
                &mut *self
            }};
        }
        match statement {
            Stmt::Template(template) => self.statements(&template.children),
            Stmt::EmitRaw(raw) => {
                at!(raw).literal_text(raw.raw);
                Ok(())
            }
            Stmt::EmitExpr(emit) => at!(emit).around("{{ ", &emit.expr, " }}"),
            Stmt::IfCond(condition) => at!(condition).condition(condition),
            Stmt::ForLoop(each) => at!(each).for_loop(each),
            Stmt::Set(set) => at!(set).assign(&set.target, |printer| {
                printer.around(" = ", &set.expr, " %}")
            }),
            Stmt::SetBlock(set) => at!(set).assign(&set.target, |printer| {
                set.filter
                    .iter()
                    .try_for_each(|filter| printer.expression(filter))?;
                printer.scope(" %}", &set.body, "{% endset %}")
            }),
            Stmt::FilterBlock(block) => {
                at!(block).around("{% set __text ", &block.filter, " %}")?;
                self.scope("", &block.body, "{% endset %}{{ __text }}")
            }
            Stmt::WithBlock(block) => at!(block).with_block(block),
            Stmt::Macro(definition) => {
                let value = at!(definition).define_macro(definition)?;
                self.out
                    .extend(["{% set ", definition.name, " = ", &value, " %}"]);
                Ok(())
            }
            Stmt::CallBlock(block) => at!(block).call_block(block),
            Stmt::Import(import) => at!(import).import(import),
            Stmt::FromImport(import) => at!(import).import_names(import),
            Stmt::Include(include) => at!(include).include(include),
            Stmt::Extends(parent) => {
                at!(parent).around("{% extends ", &parent.name, "|__locate %}")
            }
            Stmt::Block(block) => {
                at!(block).out.extend([
                    "{% block ",
                    block.name,
                    if block.required { " required" } else { "" },
                    " %}",
                ]);
                if !block.required {
                    // A block can call itself, and only a hook checks the depth.
                    self.push("{% set __done = none|__nothing %}");
                    self.outside_loop(&block.body)?;
                }
                self.push("{% endblock %}");
                Ok(())
            }
            Stmt::AutoEscape(block) => match &block.enabled {
                Expr::Const(flag) if !flag.value.is_true() => self.statements(&block.body),
                _ => at!(block).refuse("autoescape is not supported; use the escape filter"),
            },
            Stmt::Break(node) => at!(node).leave_loop("{% break %}"),
            Stmt::Continue(node) => at!(node).leave_loop("{% continue %}"),
            Stmt::Do(node) => at!(node).refuse("Jinja syntax error: unexpected 'do'"),
        }
    }

    pub fn statements(&mut self, statements: &[Stmt<'s>]) -> Printed {
        statements
            .iter()
            .try_for_each(|statement| self.statement(statement))
    }

    pub fn around(&mut self, before: &str, expression: &Expr<'s>, after: &str) -> Printed {
        self.push(before);
        self.expression(expression)?;
        self.push(after);
        Ok(())
    }

    fn outside_loop(&mut self, body: &[Stmt<'s>]) -> Printed {
        let may_leave_loop = take(&mut self.may_leave_loop);
        self.statements(body)?;
        self.may_leave_loop = may_leave_loop;
        Ok(())
    }

    /// A body whose variables end with it.
    pub fn scope(&mut self, before: &str, body: &[Stmt<'s>], after: &str) -> Printed {
        self.out.extend([before, "{% with %}"]);
        self.outside_loop(body)?;
        self.out.extend(["{% endwith %}", after]);
        Ok(())
    }

    fn condition(&mut self, mut condition: &ast::IfCond<'s>) -> Printed {
        let was_conditional = replace(&mut self.is_conditional, true);
        self.push("{% if ");
        loop {
            self.around("", &condition.expr, "|__true %}")?;
            self.statements(&condition.true_body)?;
            let [Stmt::IfCond(next)] = condition.false_body.as_slice() else {
                break;
            };
            self.push("{% elif ");
            condition = next;
        }
        if !condition.false_body.is_empty() {
            self.push("{% else %}");
            self.statements(&condition.false_body)?;
        }
        self.push("{% endif %}");
        self.is_conditional = was_conditional;
        Ok(())
    }

    /// Prints what is assigned to. Each `namespace.attribute` is added to `attributes`, and a
    /// numbered variable stands in for it.
    pub fn target<'e>(
        &mut self,
        target: &'e Expr<'s>,
        attributes: &mut Vec<&'e ast::GetAttr<'s>>,
    ) -> Printed {
        match target {
            Expr::Var(variable) if variable.id != "in" => self.push(variable.id),
            Expr::GetAttr(attribute) => {
                self.push(&format!("__target{}", attributes.len()));
                attributes.push(attribute);
            }
            Expr::List(targets) if !targets.items.is_empty() => {
                self.push("(");
                for target in &targets.items {
                    self.target(target, attributes)?;
                    self.push(",");
                }
                self.push(")");
            }
            other => {
                return self.refuse(format!(
                    "Jinja syntax error: cannot assign to {}",
                    other.description()
                ));
            }
        }
        Ok(())
    }

    /// `rest` prints all that follows `{% set TARGET`.
    fn assign(&mut self, target: &Expr<'s>, rest: impl FnOnce(&mut Self) -> Printed) -> Printed {
        let mut attributes = Vec::new();
        self.push("{% set ");
        self.target(target, &mut attributes)?;
        rest(self)?;
        for (number, attribute) in attributes.into_iter().enumerate() {
            let assignment = format!("|__assign(\"{}\", __target{number}) %}}", attribute.name);
            self.around("{% set __done = ", &attribute.expr, &assignment)?;
        }
        Ok(())
    }

    /// Jinja works out all the values before it sets any of the names.
    fn with_block(&mut self, block: &ast::WithBlock<'s>) -> Printed {
        self.push("{% with (");
        for (target, _) in &block.assignments {
            self.target(target, &mut Vec::new())?;
            self.push(",");
        }
        self.push(") = ");
        self.collection(block.assignments.iter().map(|(_, value)| value), " %}")?;
        self.outside_loop(&block.body)?;
        self.push("{% endwith %}");
        Ok(())
    }

    /// Prints the definition, and returns the code for the macro as a value.
    fn define_macro(&mut self, definition: &ast::Macro<'s>) -> Result<String, ParseError> {
        let outer_names = take(&mut self.names_read);
        let outer_shares_context = take(&mut self.shares_context);
        let start = self.out.len();
        let declared: Vec<_> = definition.args.iter().filter_map(variable_name).collect();
        for (name, default) in declared
            .iter()
            .skip(declared.len().saturating_sub(definition.defaults.len()))
            .zip(&definition.defaults)
        {
            self.around(
                &format!("{{% if {name}|__absent %}}{{% set {name} = "),
                default,
                " %}{% endif %}",
            )?;
        }
        self.outside_loop(&definition.body)?;
        self.push("{% endmacro %}");

        let is_implicit = |name: &&str| self.names_read.contains(name) && !declared.contains(name);
        let special: Vec<_> = SPECIAL_PARAMETERS.into_iter().filter(is_implicit).collect();
        // A macro keeps only the outer variables that minijinja sees it read, and minijinja
        // misses some, such as the second `x` of `set x = x + 1`. So a dead branch reads them all.
        let shared = self.all_names.iter().filter(|_| self.shares_context);
        let outer = self
            .names_read
            .iter()
            .chain(shared)
            .filter(|name| !matches!(**name, "not" | "caller"));
        let outer: Vec<_> = outer.copied().collect();
        let header = format!(
            "{{% macro __body({}) %}}{{% if false %}}{{{{ [{}] }}}}{{% endif %}}",
            [declared.as_slice(), &special].concat().join(","),
            outer.join(","),
        );
        self.out.insert_str(start, &header);
        if self.out.len() > 2 * MAX_TEXT_BYTES {
            let cause = format!(
                "macros that share their context grow past the limit of {MAX_TEXT_BYTES} bytes"
            );
            self.refuse(cause)?;
        }
        self.names_read.extend(outer_names);
        self.shares_context |= outer_shares_context;
        Ok(format!(
            "__body|__macro(\"{}\",\"{}\",\"{}\")",
            definition.name,
            declared.join(" "),
            special.join(" ")
        ))
    }

    fn call_block(&mut self, block: &ast::CallBlock<'s>) -> Printed {
        self.push("{% with %}");
        let caller = self.define_macro(&block.macro_decl)?;
        self.push("{{ ");
        self.call(&block.call, &format!("caller={caller}"))?;
        self.push(" }}{% endwith %}");
        Ok(())
    }

    fn next_note(&mut self) -> ImportNote {
        let note = self.notes.pop_front().unwrap_or_default();
        self.shares_context |= note.has_context;
        note
    }

    /// Leaves the module in `__module`.
    fn load_module(&mut self, name: &Expr<'s>, has_context: bool, may_be_missing: bool) -> Printed {
        let rest = if has_context {
            "|__locate %}{% if __name|__must_run %}{% import __name as __module %}\
             {% set __done = __module|__module(__name) %}{% endif %}{% set __module = none|__kept %}"
        } else {
            &format!(
                " %}}{{% with %}}{LOADER}{{% set __done = __name|__import({may_be_missing}, __load)|__keep %}}\
                 {{% endwith %}}{{% set __module = none|__kept %}}"
            )
        };
        self.around("{% set __name = ", name, rest)
    }

    fn import(&mut self, import: &ast::Import<'s>) -> Printed {
        let note = self.next_note();
        self.load_module(&import.expr, note.has_context, false)?;
        let load = note
            .load_with
            .map(|filter| format!("|__filter(\"{filter}\")"))
            .unwrap_or_default();
        self.assign(&import.name, |printer| {
            printer.out.extend([" = __module", &load, " %}"]);
            Ok(())
        })
    }

    fn import_names(&mut self, import: &ast::FromImport<'s>) -> Printed {
        let note = self.next_note();
        self.load_module(&import.expr, note.has_context, false)?;
        for (name, alias) in &import.names {
            self.assign(alias.as_ref().unwrap_or(name), |printer| {
                let name = variable_name(name).unwrap_or_default();
                if name.starts_with('_') {
                    return printer.refuse("names starting with an underline cannot be imported");
                }
                printer
                    .out
                    .extend([" = __module|__attribute(\"", name, "\") %}"]);
                Ok(())
            })?;
        }
        Ok(())
    }

    fn include(&mut self, include: &ast::Include<'s>) -> Printed {
        if self.next_note().has_context {
            let rest = format!("|__locate({}) %}}{{% endwith %}}", include.ignore_missing);
            return self.around("{% with %}{% include ", &include.name, &rest);
        }
        self.load_module(&include.name, false, include.ignore_missing)?;
        self.push("{{ __module }}");
        Ok(())
    }
}

fn variable_name<'s>(expression: &Expr<'s>) -> Option<&'s str> {
    match expression {
        Expr::Var(variable) => Some(variable.id),
        _ => None,
    }
}
