//! Writes an expression as a chain of helpers: `a.b + 1` is `a|attribute("b")|calculate("+", 1)`.
//! What is written can always be followed by another filter, so it needs no brackets.

use gatewright_data::Value;
use minijinja::machinery::ast::{self, BinOpKind, CallArg, CompareOpKind, Expr, UnaryOpKind};

use super::rewrite::Writer;
use super::source;
use crate::{Syntax, Use, functions, inspect};

/// Names that minijinja provides.
const SPECIAL: [&str; 4] = ["loop", "caller", "super", "self"];

impl Writer<'_> {
    pub(super) fn expression(&mut self, expression: &Expr) -> &mut Self {
        match expression {
            Expr::Var(variable) => self.advance_to_line(variable.span()).variable(variable.id),
            Expr::Const(constant) => self
                .advance_to_line(constant.span())
                .constant(&constant.value),
            Expr::GetAttr(field) => {
                self.expression(&field.expr).put("|attribute(");
                self.quoted(field.name).put(",");
                self.quoted(&written(expression)).put(")")
            }
            Expr::GetItem(item) => {
                self.expression(&item.expr).put("|item(");
                self.expression(&item.subscript_expr).put(",");
                self.quoted(&written(expression)).put(")")
            }
            Expr::Slice(slice) => self.slice(slice),
            Expr::UnaryOp(unary) => self.expression(&unary.expr).put(match unary.op {
                UnaryOpKind::Not => "|falsity",
                UnaryOpKind::Neg => "|negate",
            }),
            Expr::BinOp(binary) => self.binary(binary),
            Expr::Compare(chain) => self.comparisons(chain),
            Expr::IfExpr(choice) => self.choice(choice),
            Expr::Filter(filter) => {
                self.operand(filter.expr.as_ref())
                    .advance_to_line(filter.span());
                self.note_filter(filter);
                self.check_members_before(filter.name, filter.expr.as_ref());
                self.plugin("filter", filter.name, &filter.args)
            }
            Expr::Test(test) => {
                self.expression(&test.expr).advance_to_line(test.span());
                self.uses.tests.push(self.here(test.name));
                self.check_members_before(test.name, Some(&test.expr));
                self.plugin("test", test.name, &test.args)
            }
            Expr::Call(call) => self.call(call),
            Expr::List(list) => self.collection("list", &list.items),
            Expr::Tuple(tuple) => self.collection("tuple", &tuple.items),
            Expr::Map(map) => {
                let pairs = map.keys.iter().zip(&map.values);
                self.collection("dict", pairs.flat_map(<[_; 2]>::from))
            }
        }
    }

    /// In Ansible, an undefined item makes the result of some filters undefined. Older playbooks
    /// go on to `select('defined')`, so here that is so only for what asks whether it is defined.
    fn check_members_before(&mut self, plugin: &str, operand: Option<&Expr>) {
        let is_among = |name: &str, names: [&str; 4]| {
            names.contains(&name.strip_prefix("ansible.builtin.").unwrap_or(name))
        };
        if let Some(Expr::Filter(filter)) = operand
            && is_among(filter.name, ["list", "flatten", "reverse", "combine"])
            && is_among(plugin, ["default", "d", "defined", "undefined"])
        {
            self.put("|whole");
        }
    }

    fn here(&self, name: &str) -> Use {
        Use {
            name: name.into(),
            line: self.line,
            is_in_branch: self.depth > 1,
        }
    }

    /// An expression that may not be evaluated.
    fn branch(&mut self, expression: &Expr) -> &mut Self {
        self.depth += 1;
        self.expression(expression).depth -= 1;
        self
    }

    /// An expression that names a template file.
    pub(super) fn file(&mut self, name: &Expr) -> &mut Self {
        self.uses.templates.push(self.here(&written(name)));
        self.expression(name)
    }

    fn variable(&mut self, name: &str) -> &mut Self {
        if !(self.locals.contains(name) || SPECIAL.contains(&name) || functions::is_builtin(name)) {
            self.uses.variables.push(self.here(name));
        }
        self.put(name)
    }

    fn constant(&mut self, constant: &minijinja::Value) -> &mut Self {
        let Some(masked) = constant.as_str() else {
            return match f64::try_from(constant.clone()) {
                Ok(float) if float.is_infinite() => self.put("1e999"),
                Ok(float) if !constant.is_integer() && constant.is_number() => {
                    self.put(&format!("{float:?}"))
                }
                _ if constant.is_none() => self.put("none"),
                _ => self.put(&constant.to_string()),
            };
        };
        let mut text = source::restore_escapes(masked);
        if !self.strings.are_literal {
            text = source::unescape(&text);
        }
        self.quoted(&text);
        let is_template = self.strings.are_templates && Value::authored(&*text).is_template();
        if is_template && let Ok(inner) = inspect(&text, Syntax::Inline) {
            let line = self.line;
            let moved = |uses: Vec<Use>| uses.into_iter().map(move |it| Use { line, ..it });
            self.uses.variables.extend(moved(inner.variables));
            self.uses.filters.extend(moved(inner.filters));
            self.uses.tests.extend(moved(inner.tests));
            self.uses.has_lookup |= inner.has_lookup;
            self.uses.lookups.extend(moved(inner.lookups));
            self.uses.templates.extend(moved(inner.templates));
            self.put("|render");
        }
        self
    }

    fn slice(&mut self, slice: &ast::Slice) -> &mut Self {
        self.expression(&slice.expr).put("|slice(");
        for bound in [&slice.start, &slice.stop, &slice.step] {
            match bound {
                Some(bound) => self.expression(bound).put(","),
                None => self.put("none,"),
            };
        }
        self.put(")")
    }

    fn choice(&mut self, choice: &ast::IfExpr) -> &mut Self {
        self.put("(").branch(&choice.true_expr).put(" if ");
        self.expression(&choice.test_expr).put("|truth else ");
        match &choice.false_expr {
            Some(otherwise) => self.branch(otherwise).put(")"),
            None => self.put("__blank())"),
        }
    }

    fn binary(&mut self, binary: &ast::BinOp) -> &mut Self {
        let (helper, operator) = match binary.op {
            BinOpKind::ScAnd | BinOpKind::ScOr => return self.put("(").logic(binary).put(")"),
            BinOpKind::Eq => ("compare", "=="),
            BinOpKind::Ne => ("compare", "!="),
            BinOpKind::Lt => ("compare", "<"),
            BinOpKind::Lte => ("compare", "<="),
            BinOpKind::Gt => ("compare", ">"),
            BinOpKind::Gte => ("compare", ">="),
            BinOpKind::In => ("compare", "in"),
            BinOpKind::Add => ("calculate", "+"),
            BinOpKind::Sub => ("calculate", "-"),
            BinOpKind::Mul => ("calculate", "*"),
            BinOpKind::Div => ("calculate", "/"),
            BinOpKind::FloorDiv => ("calculate", "//"),
            BinOpKind::Rem => ("calculate", "%"),
            BinOpKind::Pow => ("calculate", "**"),
            BinOpKind::Concat => ("calculate", "~"),
        };
        self.operation(&binary.left, helper, operator, &binary.right)
    }

    /// A run of `and`s or of `or`s stays flat, because the parser bounds the depth of brackets.
    fn logic(&mut self, binary: &ast::BinOp) -> &mut Self {
        let word = |kind| match kind {
            BinOpKind::ScAnd => "|check and ",
            BinOpKind::ScOr => "|check or ",
            _ => "",
        };
        match &binary.left {
            Expr::BinOp(left) if word(left.op) == word(binary.op) => self.logic(left),
            left => self.expression(left),
        };
        self.put(word(binary.op)).branch(&binary.right)
    }

    fn comparisons(&mut self, chain: &ast::Compare) -> &mut Self {
        self.expression(&chain.expr).put("|compare(");
        for link in &chain.ops {
            self.quoted(match link.op {
                CompareOpKind::Eq => "==",
                CompareOpKind::Ne => "!=",
                CompareOpKind::Lt => "<",
                CompareOpKind::Lte => "<=",
                CompareOpKind::Gt => ">",
                CompareOpKind::Gte => ">=",
                CompareOpKind::In => "in",
                CompareOpKind::NotIn => "not in",
            });
            self.put(",").expression(&link.expr).put(",");
        }
        self.put(")")
    }

    fn operation(&mut self, left: &Expr, helper: &str, operator: &str, right: &Expr) -> &mut Self {
        self.expression(left).put("|").put(helper).put("(");
        self.quoted(operator).put(",").expression(right).put(")")
    }

    fn collection<'e>(
        &mut self,
        helper: &str,
        items: impl IntoIterator<Item = &'e Expr<'e>>,
    ) -> &mut Self {
        self.put("[");
        for item in items {
            self.expression(item).put(",");
        }
        self.put("]|").put(helper)
    }

    fn plugin(&mut self, helper: &str, name: &str, arguments: &[CallArg]) -> &mut Self {
        let name: String = name.split_whitespace().collect();
        self.put("|").put(helper).put("(").quoted(&name).put(",");
        self.arguments(arguments).put(")")
    }

    pub(super) fn call(&mut self, call: &ast::Call) -> &mut Self {
        match &call.expr {
            // These write their output where they stand, and minijinja must see them as written.
            Expr::Var(name) if name.id == "super" => self.put("__close(__open(),super())"),
            Expr::Var(name) if name.id == "loop" => {
                self.put("__close(__open(),loop(").arguments(&call.args);
                self.put("|iterate))")
            }
            Expr::GetAttr(block) if written(&block.expr) == "self" => {
                let call = format!("__close(__open(),self.{}())", block.name);
                self.put(&call)
            }
            Expr::GetAttr(method) => {
                self.expression(&method.expr);
                self.plugin("method", method.name, &call.args)
            }
            function => {
                let outer = self.strings;
                if ["lookup", "query", "q"].contains(&written(function).as_str()) {
                    self.note_lookup(&call.args);
                    self.strings.are_templates = true;
                }
                self.expression(function).put("|call(");
                self.arguments(&call.args).strings = outer;
                self.put(")")
            }
        }
    }

    pub(super) fn arguments(&mut self, arguments: &[CallArg]) -> &mut Self {
        for (index, argument) in arguments.iter().enumerate() {
            self.put(if index > 0 { "," } else { "" });
            match argument {
                CallArg::Pos(value) => self.expression(value),
                CallArg::Kwarg(name, value) => self.put(name).put("=").expression(value),
                CallArg::PosSplat(values) => self.put("*").expression(values).put("|iterate"),
                CallArg::KwargSplat(values) => self.put("**").expression(values).put("|keywords"),
            };
        }
        self
    }

    fn note_lookup(&mut self, arguments: &[CallArg]) {
        self.uses.has_lookup = true;
        let Some(name) = literal_argument(arguments, 0) else {
            return;
        };
        self.uses.lookups.push(self.here(name));
        if let (Some("template"), Some(CallArg::Pos(file))) =
            (name.rsplit('.').next(), arguments.get(1))
        {
            self.uses.templates.push(self.here(&written(file)));
        }
    }

    /// Some filters take the name of another filter, or of a test.
    fn note_filter(&mut self, filter: &ast::Filter) {
        self.uses.filters.push(self.here(filter.name));
        let named = |index| literal_argument(&filter.args, index).map(|name| self.here(name));
        let (first, second) = (named(0), named(1));
        match filter.name.rsplit('.').next() {
            Some("map") => self.uses.filters.extend(first),
            Some("select" | "reject") => self.uses.tests.extend(first),
            Some("selectattr" | "rejectattr") => self.uses.tests.extend(second),
            _ => {}
        }
    }
}

fn literal_argument<'e>(arguments: &'e [CallArg], index: usize) -> Option<&'e str> {
    match arguments.get(index)? {
        CallArg::Pos(Expr::Const(constant)) => constant.value.as_str(),
        _ => None,
    }
}

/// A variable's path as the author wrote it, for the error if it is undefined.
fn written(expression: &Expr) -> String {
    match expression {
        Expr::Var(variable) => variable.id.into(),
        Expr::GetAttr(field) => format!("{}.{}", written(&field.expr), field.name),
        Expr::GetItem(item) => {
            format!("{}[{}]", written(&item.expr), written(&item.subscript_expr))
        }
        Expr::Const(constant) => match constant.value.as_str() {
            Some(text) => format!("'{}'", source::restore_escapes(text)),
            None => constant.value.to_string(),
        },
        Expr::UnaryOp(unary) if matches!(unary.op, UnaryOpKind::Neg) => {
            format!("-{}", written(&unary.expr))
        }
        _ => "(...)".into(),
    }
}
