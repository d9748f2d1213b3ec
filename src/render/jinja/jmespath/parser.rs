//! Parses a JMESPath expression, by how tightly each sign binds.

use anyhow::{Result, anyhow, bail};
use minijinja::Value;

use super::tokens::{Token, tokenize};
use crate::render::jinja::python::from_data;
use crate::render::jinja::run;

pub type QueryTree = Box<QueryNode>;

/// A first `Tree` gives the value that the node works on.
pub enum QueryNode {
    Current,
    Literal(Value),
    Field(String),
    Index(QueryTree, i64),
    Slice(QueryTree, [Option<i64>; 3]),
    Flatten(QueryTree),
    Values(QueryTree),
    Filter(QueryTree, QueryTree),
    /// Applies the second to each item of the first, and drops the nulls.
    Project(QueryTree, QueryTree),
    /// `|`, which is also what `.` does, `||`, `&&` or a comparison.
    Binary(&'static str, QueryTree, QueryTree),
    Not(QueryTree),
    List(Vec<QueryNode>),
    Mapping(Vec<(String, QueryNode)>),
    Call(String, Vec<QueryNode>),
    /// `&expression`, for a function to apply.
    Reference(QueryTree),
}

pub fn parse(expression: &str) -> Result<QueryTree> {
    let mut tokens = tokenize(expression)?;
    tokens.reverse();
    let mut parser = QueryParser { tokens };
    let tree = parser.expression(0)?;
    match parser.tokens.is_empty() {
        true => Ok(tree),
        false => Err(parser.unexpected()),
    }
}

fn power(sign: &str) -> u8 {
    match sign {
        "|" => 1,
        "||" => 2,
        "&&" => 3,
        "==" | "!=" | "<" | "<=" | ">" | ">=" => 5,
        "[]" => 9,
        "*" => 20,
        "[?" => 21,
        "." => 40,
        "!" => 45,
        "[" => 55,
        _ => 0,
    }
}

struct QueryParser<'e> {
    /// The next one is last.
    tokens: Vec<(Token, &'e str)>,
}

impl QueryParser<'_> {
    /// The sign so many tokens ahead; empty for any other token.
    fn sign(&self, ahead: usize) -> &'static str {
        match self.tokens.iter().nth_back(ahead) {
            Some((Token::Sign(sign), _)) => sign,
            _ => "",
        }
    }

    fn eat(&mut self, sign: &str) -> bool {
        self.sign(0) == sign && self.tokens.pop().is_some()
    }

    fn expect(&mut self, sign: &str) -> Result<()> {
        self.eat(sign)
            .then_some(())
            .ok_or_else(|| self.unexpected())
    }

    fn unexpected(&self) -> anyhow::Error {
        match self.tokens.last() {
            Some((_, text)) => anyhow!("unexpected '{text:.80}'"),
            None => anyhow!("it ends too early"),
        }
    }

    fn name(&mut self) -> Option<String> {
        let name = match self.tokens.last()? {
            (Token::Name(name), _) => name.clone(),
            _ => return None,
        };
        self.tokens.pop().and(Some(name))
    }

    fn number(&mut self) -> Option<i64> {
        let &(Token::Number(number), _) = self.tokens.last()? else {
            return None;
        };
        self.tokens.pop().and(Some(number))
    }

    /// Takes signs as long as they bind tighter than `floor`.
    fn expression(&mut self, floor: u8) -> Result<QueryTree> {
        run::step(0)?;
        let mut tree = Box::new(self.operand()?);
        while power(self.sign(0)) > floor {
            tree = Box::new(self.continuation(tree)?);
        }
        Ok(tree)
    }

    fn operand(&mut self) -> Result<QueryNode> {
        if let Some(name) = self.name() {
            return Ok(match self.eat("(") {
                true if self.eat(")") => QueryNode::Call(name, Vec::new()),
                true => QueryNode::Call(name, self.several(")", Self::item)?),
                false => QueryNode::Field(name),
            });
        }
        if let Some((Token::Literal(value), _)) = self.tokens.last() {
            let value = from_data(value)?;
            self.tokens.pop();
            return Ok(QueryNode::Literal(value));
        }
        let is_subscript = matches!(self.tokens.iter().nth_back(1), Some((Token::Number(_), _)))
            || matches!((self.sign(1), self.sign(2)), (":", _) | ("*", "]"));
        let current = Box::new(QueryNode::Current);
        match self.sign(0) {
            "[" if is_subscript => self.continuation(current),
            "[]" | "[?" => self.continuation(current),
            _ if self.eat("*") => self.project(QueryNode::Values(current), "*"),
            _ if self.eat("@") => Ok(QueryNode::Current),
            _ if self.eat("!") => Ok(QueryNode::Not(self.expression(power("!"))?)),
            _ if self.eat("&") => Ok(QueryNode::Reference(self.expression(0)?)),
            _ if self.eat("(") => Ok(*self.closed_by(")")?),
            _ => self.selection(),
        }
    }

    /// `[a, b]` or `{x: a}`.
    fn selection(&mut self) -> Result<QueryNode> {
        if self.eat("[") {
            return self.several("]", Self::item).map(QueryNode::List);
        }
        self.expect("{")?;
        let entry = |parser: &mut Self| {
            let name = parser.name().ok_or_else(|| parser.unexpected())?;
            parser.expect(":")?;
            Ok((name, parser.item()?))
        };
        self.several("}", entry).map(QueryNode::Mapping)
    }

    fn item(&mut self) -> Result<QueryNode> {
        Ok(*self.expression(0)?)
    }

    fn several<T>(&mut self, end: &str, one: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![one(self)?];
        while self.eat(",") {
            items.push(one(self)?);
        }
        self.expect(end).map(|()| items)
    }

    fn closed_by(&mut self, end: &str) -> Result<QueryTree> {
        let tree = self.expression(0)?;
        self.expect(end).map(|()| tree)
    }

    fn continuation(&mut self, left: QueryTree) -> Result<QueryNode> {
        let sign = self.sign(0);
        self.tokens.pop();
        match sign {
            "." if self.eat("*") => self.project(QueryNode::Values(left), "."),
            "." => Ok(QueryNode::Binary("|", left, self.after_dot(power("."))?)),
            "[]" => self.project(QueryNode::Flatten(left), sign),
            "[?" => {
                let condition = self.closed_by("]")?;
                self.project(QueryNode::Filter(left, condition), sign)
            }
            "[" if self.eat("*") => self.expect("]").and_then(|()| self.project(*left, "*")),
            "[" => self.subscript(left),
            "*" | "!" => bail!("unexpected '{sign}'"),
            _ => Ok(QueryNode::Binary(sign, left, self.expression(power(sign))?)),
        }
    }

    fn subscript(&mut self, left: QueryTree) -> Result<QueryNode> {
        let start = self.number();
        if !self.eat(":") {
            let index = start.ok_or_else(|| self.unexpected())?;
            return self.expect("]").map(|()| QueryNode::Index(left, index));
        }
        let stop = self.number();
        let step = self.eat(":").then(|| self.number()).flatten();
        self.expect("]")?;
        // Against the specification, Python's library does not project the slice in `a[0][1:]`.
        let projects = !matches!(*left, QueryNode::Index(..) | QueryNode::Slice(..));
        let slice = QueryNode::Slice(left, [start, stop, step]);
        if projects {
            self.project(slice, "*")
        } else {
            Ok(slice)
        }
    }

    fn after_dot(&mut self, floor: u8) -> Result<QueryTree> {
        match self.tokens.last() {
            Some((Token::Name(_) | Token::Sign("*"), _)) => self.expression(floor),
            _ => self.selection().map(Box::new),
        }
    }

    /// What follows `items` applies to each of them, as far as it binds tighter than `sign`.
    fn project(&mut self, items: QueryNode, sign: &str) -> Result<QueryNode> {
        let each = match self.sign(0) {
            "[" | "[?" => self.expression(power(sign))?,
            _ if self.eat(".") => self.after_dot(power(sign))?,
            _ => Box::new(QueryNode::Current),
        };
        Ok(QueryNode::Project(Box::new(items), each))
    }
}
