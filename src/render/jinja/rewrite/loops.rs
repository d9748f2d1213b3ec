//! Prints `for` loops, whose `if` and `else` mean something else to minijinja.

use std::mem::{replace, take};

use minijinja::machinery::ast::ForLoop;

use super::printer::{Printed, TemplatePrinter};

impl<'s> TemplatePrinter<'s> {
    pub fn for_loop(&mut self, each: &ForLoop<'s>) -> Printed {
        let has_else = !each.else_body.is_empty();
        // Jinja runs `else` unless some turn reached the end of the body. A list counts those.
        let finished = (has_else && !each.recursive).then(|| format!("__turns{}", self.out.len()));
        if let Some(turns) = &finished {
            self.out.extend(["{% set ", turns, " = []|__list %}"]);
        }
        self.push("{% for ");
        self.target(&each.target, &mut Vec::new())?;
        self.around(" in ", &each.iter, "|__iterable")?;
        let header_end = self.out.len();
        let outer_reads_loop = take(&mut self.reads_loop);
        if let Some(filter) = &each.filter_expr {
            self.around(" if ", filter, "|__true")?;
        }
        self.push(" %}");
        let filter_reads_loop = self.reads_loop;

        let may_leave_loop = replace(&mut self.may_leave_loop, true);
        self.statements(&each.body)?;
        self.may_leave_loop = may_leave_loop;
        if let Some(turns) = &finished {
            self.out
                .extend(["{% set __done = ", turns, "|__method(\"append\", 1) %}"]);
        }

        // minijinja filters all items before the first turn, and none in a recursion. Jinja asks
        // before each turn, as an `if` around the body does; but then `loop` would count wrongly.
        let reads_loop = replace(&mut self.reads_loop, outer_reads_loop || filter_reads_loop);
        if each.filter_expr.is_some() {
            if each.recursive && (reads_loop || has_else) {
                return self.refuse(
                    "a recursive loop with 'if' can have no 'else', and can read only the depth \
                     of 'loop'; filter with select or selectattr instead",
                );
            } else if !reads_loop {
                self.out.insert_str(header_end, " %}{%");
                self.push("{% endif %}");
            }
        }
        if each.recursive {
            self.out.insert_str(header_end, " recursive");
        }
        match finished {
            Some(turns) => {
                let before = format!("{{% endfor %}}{{% if {turns}|__not %}}");
                self.scope(&before, &each.else_body, "{% endif %}")
            }
            None if has_else => self.scope("{% else %}", &each.else_body, "{% endfor %}"),
            None => {
                self.push("{% endfor %}");
                Ok(())
            }
        }
    }

    /// minijinja would jump out of a scope without closing it.
    pub fn leave_loop(&mut self, tag: &str) -> Printed {
        if !self.may_leave_loop {
            return self.refuse(format!(
                "{tag} must be in a loop, with no with, set or filter block between, nor an inner loop's else"
            ));
        }
        self.push(tag);
        Ok(())
    }
}
