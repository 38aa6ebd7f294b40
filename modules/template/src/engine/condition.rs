//! Writes a condition, so that each operand of its `and`, `or` and `not` is judged as one too.

use minijinja::machinery::ast::{self, BinOpKind, Expr, UnaryOpKind};

use super::rewrite::Writer;

pub(super) fn is_logic(expression: &Expr) -> bool {
    match expression {
        Expr::BinOp(binary) => connective(binary, true).is_some(),
        Expr::UnaryOp(unary) => matches!(unary.op, UnaryOpKind::Not),
        _ => false,
    }
}

/// The operator to write, which a `not` around it turns into the other one.
fn connective(binary: &ast::BinOp, wanted: bool) -> Option<&'static str> {
    match (binary.op, wanted) {
        (BinOpKind::ScAnd, true) | (BinOpKind::ScOr, false) => Some(" and "),
        (BinOpKind::ScOr, true) | (BinOpKind::ScAnd, false) => Some(" or "),
        _ => None,
    }
}

impl Writer<'_> {
    /// Writes whether the truth of `expression` is `wanted`. Each `not` is moved down to the
    /// operands, so an operand that is taken to hold can never make the whole false.
    pub(super) fn condition(&mut self, expression: &Expr, wanted: bool) -> &mut Self {
        match expression {
            Expr::UnaryOp(unary) if is_logic(expression) => self.condition(&unary.expr, !wanted),
            Expr::BinOp(binary) if is_logic(expression) => {
                self.put("(").operands(binary, wanted).put(")")
            }
            Expr::IfExpr(choice) if choice.false_expr.is_some() => self.either(choice, wanted),
            _ => self
                .expression(expression)
                .put(&format!("|holds({wanted})")),
        }
    }

    /// A run of one operator stays flat, because the parser bounds the depth of brackets.
    fn operands(&mut self, binary: &ast::BinOp, wanted: bool) -> &mut Self {
        let word = connective(binary, wanted);
        match &binary.left {
            Expr::BinOp(left) if connective(left, wanted) == word => self.operands(left, wanted),
            left => self.condition(left, wanted),
        };
        self.put(word.unwrap_or_default())
            .condition_in_branch(&binary.right, wanted)
    }

    /// `a if test else b`.
    fn either(&mut self, choice: &ast::IfExpr, wanted: bool) -> &mut Self {
        self.put("(").condition_in_branch(&choice.true_expr, wanted);
        self.put(" if ").expression(&choice.test_expr);
        self.put("|decides else ");
        if let Some(otherwise) = &choice.false_expr {
            self.condition_in_branch(otherwise, wanted);
        }
        self.put(")")
    }

    fn condition_in_branch(&mut self, expression: &Expr, wanted: bool) -> &mut Self {
        self.depth += 1;
        self.condition(expression, wanted).depth -= 1;
        self
    }
}
