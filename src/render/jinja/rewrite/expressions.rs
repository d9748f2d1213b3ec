//! Prints an expression as a chain of hook filters: `a + b` becomes `a|__operate("+", b)`.
//!
//! Whatever is printed can be followed by `|filter` with no brackets around it.

use minijinja::Value;
use minijinja::machinery::ast::{self, BinOpKind, CallArg, CompareOpKind, Expr, UnaryOpKind};

use super::printer::{Printed, TemplatePrinter, string_literal};
use crate::render::jinja::facts::Facts;
use crate::render::jinja::{filters, tests};

impl<'s> TemplatePrinter<'s> {
    pub fn expression(&mut self, expression: &Expr<'s>) -> Printed {
        match expression {
            Expr::Var(variable) if Facts::NAMES.contains(&variable.id) => {
                self.container(expression)?;
                self.hook("whole", None, [])
            }
            Expr::Var(_) => self.container(expression),
            Expr::Const(constant) => {
                self.reach(constant.span());
                self.constant(&constant.value)
            }
            Expr::UnaryOp(unary) => {
                self.expression(&unary.expr)?;
                self.hook(
                    if matches!(unary.op, UnaryOpKind::Not) {
                        "not"
                    } else {
                        "negate"
                    },
                    None,
                    [],
                )
            }
            Expr::BinOp(binary) => self.binary(binary),
            Expr::Compare(chain) => self.comparisons(chain),
            Expr::IfExpr(choice) => self.choice(choice),
            Expr::Filter(filter) => self.filter(filter),
            Expr::Test(test) => {
                self.expression(&test.expr)?;
                self.check_known(tests::named(test.name).err())?;
                self.named_call("test", test.name, &test.args)
            }
            Expr::GetAttr(access) => {
                let reads_loop = self.reads_loop;
                self.container(&access.expr)?;
                if matches!(
                    (&access.expr, access.name),
                    (Expr::Var(_), "depth" | "depth0")
                ) {
                    self.reads_loop = reads_loop;
                }
                self.hook("attribute", Some(access.name), [])
            }
            Expr::GetItem(access) => {
                self.container(&access.expr)?;
                self.hook("item", None, [Some(&access.subscript_expr)])
            }
            Expr::Slice(slice) => {
                self.expression(&slice.expr)?;
                self.hook(
                    "slice",
                    None,
                    [&slice.start, &slice.stop, &slice.step].map(Option::as_ref),
                )
            }
            Expr::Call(call) => self.call(call, ""),
            Expr::List(list) => self.collection(&list.items, "|__list"),
            Expr::Tuple(tuple) => self.collection(&tuple.items, "|__tuple"),
            Expr::Map(map) => {
                let entries = map.keys.iter().zip(&map.values);
                self.collection(entries.flat_map(|(key, value)| [key, value]), "|__dict")
            }
        }
    }

    /// An expression from which one entry is about to be taken, so `grains` can stay unfetched.
    fn container(&mut self, expression: &Expr<'s>) -> Printed {
        let Expr::Var(variable) = expression else {
            return self.expression(expression);
        };
        self.reach(variable.span());
        if variable.id == "not" {
            return self.refuse("Jinja syntax error: unexpected 'not'");
        }
        self.names_read.insert(variable.id);
        self.reads_loop |= variable.id == "loop";
        self.push(variable.id);
        Ok(())
    }

    fn constant(&mut self, value: &Value) -> Printed {
        let literal = match value.as_str() {
            Some(text) => string_literal(text),
            None if value.is_integer() && value.as_i64().is_none() => {
                return self.refuse(format!("{value} does not fit in 64 bits"));
            }
            None if value.is_number() && !value.is_integer() => {
                format!("{:?}", f64::try_from(value.clone()).unwrap_or_default())
                    .replace("inf", "1e999")
            }
            None => value.to_string(),
        };
        self.push(&literal);
        Ok(())
    }

    /// Applies a hook to what was just printed. An operand that is left out is `none`.
    fn hook<const N: usize>(
        &mut self,
        hook: &str,
        word: Option<&str>,
        operands: [Option<&Expr<'s>>; N],
    ) -> Printed {
        self.out.extend(["|__", hook, "("]);
        if let Some(word) = word {
            self.out.extend(["\"", word, "\","]);
        }
        for operand in operands {
            match operand {
                Some(operand) => self.expression(operand)?,
                None => self.push("none"),
            }
            self.push(",");
        }
        self.push(")");
        Ok(())
    }

    pub fn collection<'e>(
        &mut self,
        items: impl IntoIterator<Item = &'e Expr<'s>>,
        hook: &str,
    ) -> Printed
    where
        's: 'e,
    {
        self.push("[");
        for item in items {
            self.expression(item)?;
            self.push(",");
        }
        self.out.extend(["]", hook]);
        Ok(())
    }

    fn binary(&mut self, binary: &ast::BinOp<'s>) -> Printed {
        let symbol = binary_symbol(&binary.op);
        if matches!(symbol, "and" | "or") {
            self.push("(");
            self.short_circuit(binary, symbol)?;
            self.push(")");
            return Ok(());
        }
        self.expression(&binary.left)?;
        if symbol == "in" {
            self.push("|__operate(\"in\",");
            self.container(&binary.right)?;
            self.push(",)");
            return Ok(());
        }
        self.hook("operate", Some(symbol), [Some(&binary.right)])
    }

    /// `a or b or c` needs no inner brackets, of which the parser allows only so many.
    fn short_circuit(&mut self, binary: &ast::BinOp<'s>, symbol: &str) -> Printed {
        match &binary.left {
            Expr::BinOp(left) if binary_symbol(&left.op) == symbol => {
                self.short_circuit(left, symbol)?
            }
            left => self.expression(left)?,
        }
        self.out.extend(["|__defined ", symbol, " "]);
        self.expression(&binary.right)
    }

    fn comparisons(&mut self, chain: &ast::Compare<'s>) -> Printed {
        self.expression(&chain.expr)?;
        self.push("|__compare(");
        for (place, link) in (1..).zip(&chain.ops) {
            self.out.extend(["\"", comparison_symbol(&link.op), "\","]);
            match link.op {
                CompareOpKind::In | CompareOpKind::NotIn if place == chain.ops.len() => {
                    self.container(&link.expr)?;
                }
                _ => self.expression(&link.expr)?,
            }
            self.push(",");
        }
        self.push(")");
        Ok(())
    }

    fn choice(&mut self, mut choice: &ast::IfExpr<'s>) -> Printed {
        let was_conditional = std::mem::replace(&mut self.is_conditional, true);
        self.push("(");
        loop {
            self.expression(&choice.true_expr)?;
            self.push(" if ");
            self.expression(&choice.test_expr)?;
            self.push("|__true else ");
            match &choice.false_expr {
                Some(Expr::IfExpr(next)) => choice = next,
                Some(otherwise) => break self.expression(otherwise)?,
                None => break self.push("none|__nothing"),
            }
        }
        self.push(")");
        self.is_conditional = was_conditional;
        Ok(())
    }

    /// In a `filter` or `set` block the first filter has nothing before it but its `|`.
    fn filter(&mut self, filter: &ast::Spanned<ast::Filter<'s>>) -> Printed {
        if let Some(input) = &filter.expr {
            self.expression(input)?;
        }
        self.reach(filter.span());
        self.check_known(filters::named(filter.name).err())?;
        self.named_call("filter", filter.name, &filter.args)
    }

    fn check_known(&self, unknown: Option<anyhow::Error>) -> Printed {
        match unknown {
            Some(error) if !self.is_conditional => {
                self.refuse(format!("Jinja syntax error: {error}"))
            }
            _ => Ok(()),
        }
    }

    fn named_call(&mut self, hook: &str, name: &str, arguments: &[CallArg<'s>]) -> Printed {
        self.out
            .extend(["|__", hook, "(", &string_literal(name), ","]);
        self.arguments(arguments)?;
        self.push(")");
        Ok(())
    }

    /// `last_argument` is code to add to the call's own arguments.
    pub fn call(&mut self, call: &ast::Call<'s>, last_argument: &str) -> Printed {
        // minijinja must see these three as they are.
        match (&call.expr, call.args.as_slice()) {
            (Expr::Var(callee), [CallArg::Pos(items)]) if callee.id == "loop" => {
                self.names_read.insert("loop");
                self.push("loop(");
                self.expression(items)?;
                self.push("|__iterable");
            }
            (Expr::Var(callee), []) if callee.id == "super" => self.push("super("),
            (Expr::GetAttr(block), []) if matches!(&block.expr, Expr::Var(owner) if owner.id == "self") =>
            {
                self.out.extend(["self.", block.name, "("]);
            }
            (Expr::GetAttr(method), arguments) => {
                self.container(&method.expr)?;
                self.out.extend(["|__method(\"", method.name, "\","]);
                self.arguments(arguments)?;
                self.push(last_argument);
            }
            (callee, arguments) => {
                self.expression(callee)?;
                self.push("|__call(");
                self.arguments(arguments)?;
                self.push(last_argument);
            }
        }
        self.push(")");
        Ok(())
    }

    fn arguments(&mut self, arguments: &[CallArg<'s>]) -> Printed {
        for argument in arguments {
            let (name, sign, value, hook) = match argument {
                CallArg::Pos(value) => ("", "", value, ""),
                CallArg::Kwarg(name, value) => (*name, "=", value, ""),
                CallArg::PosSplat(value) => ("", "*", value, "|__iterable"),
                CallArg::KwargSplat(value) => ("", "**", value, "|__defined"),
            };
            self.out.extend([name, sign]);
            self.expression(value)?;
            self.out.extend([hook, ","]);
        }
        Ok(())
    }
}

fn binary_symbol(operator: &BinOpKind) -> &'static str {
    match operator {
        BinOpKind::Eq => "==",
        BinOpKind::Ne => "!=",
        BinOpKind::Lt => "<",
        BinOpKind::Lte => "<=",
        BinOpKind::Gt => ">",
        BinOpKind::Gte => ">=",
        BinOpKind::ScAnd => "and",
        BinOpKind::ScOr => "or",
        BinOpKind::Add => "+",
        BinOpKind::Sub => "-",
        BinOpKind::Mul => "*",
        BinOpKind::Div => "/",
        BinOpKind::FloorDiv => "//",
        BinOpKind::Rem => "%",
        BinOpKind::Pow => "**",
        BinOpKind::Concat => "~",
        BinOpKind::In => "in",
    }
}

fn comparison_symbol(operator: &CompareOpKind) -> &'static str {
    match operator {
        CompareOpKind::Eq => "==",
        CompareOpKind::Ne => "!=",
        CompareOpKind::Lt => "<",
        CompareOpKind::Lte => "<=",
        CompareOpKind::Gt => ">",
        CompareOpKind::Gte => ">=",
        CompareOpKind::In => "in",
        CompareOpKind::NotIn => "not in",
    }
}
