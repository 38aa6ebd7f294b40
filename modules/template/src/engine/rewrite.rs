//! Writes a parsed template out again, with all of its output going through the helpers.
//! Everything stays on its line, so that errors point at the author's text.

use std::collections::HashSet;

use gatewright_api::TemplateOptions;
use minijinja::machinery::ast::{self, Expr, Stmt};
use minijinja::machinery::{Span, parse, parse_expr};
use minijinja::{Error, ErrorKind};

use super::condition::is_logic;
use super::{Form, source};
use crate::Uses;

pub(super) fn rewrite(
    text: &str,
    form: Form,
    options: &TemplateOptions,
) -> Result<(String, Uses), Error> {
    let is_expression = matches!(form, Form::Expression | Form::Condition);
    let syntax = source::syntax(options)?;
    let text = source::with_plain_spaces(source::hide_escapes(text), is_expression, &syntax);
    let text = source::check_and_fix(&text, is_expression, &syntax)?;
    let mut writer = Writer {
        form,
        text: &text,
        options,
        line: 1,
        out: String::new(),
        uses: Uses::default(),
        depth: usize::from(is_expression),
        locals: HashSet::new(),
        strings: Strings {
            are_literal: false,
            are_templates: is_expression,
        },
        is_silent: false,
    };
    if form == Form::Condition {
        let condition = parse_expr(&text)?;
        writer.uses.is_logic = is_logic(&condition);
        writer.put("{% do __emit(").condition(&condition, true);
        writer.put(") %}");
    } else if is_expression {
        writer.emit(&parse_expr(&text)?);
    } else {
        writer.statement(&parse(&text, "", syntax)?)?;
    }
    Ok((writer.out, writer.uses))
}

fn is_off(switch: &Expr) -> bool {
    matches!(switch, Expr::Const(constant) if !constant.value.is_true())
}

/// What a quoted string means at this place.
#[derive(Clone, Copy)]
pub(super) struct Strings {
    /// Backslashes are no escapes.
    pub(super) are_literal: bool,
    /// Braces in them are rendered, as in conditions and in the arguments of lookups.
    pub(super) are_templates: bool,
}

pub(super) struct Writer<'t> {
    form: Form,
    text: &'t str,
    options: &'t TemplateOptions,
    pub(super) line: usize,
    out: String,
    pub(super) uses: Uses,
    /// How many bodies and choices this place is in. The template itself is one.
    pub(super) depth: usize,
    /// The names that the template has set so far.
    pub(super) locals: HashSet<String>,
    pub(super) strings: Strings,
    /// After `extends`, only blocks give output.
    is_silent: bool,
}

impl Writer<'_> {
    pub(super) fn put(&mut self, code: &str) -> &mut Self {
        self.out.push_str(code);
        self
    }

    /// Writes text as a quoted string, on one line.
    pub(super) fn quoted(&mut self, text: &str) -> &mut Self {
        let escaped = text.replace('\\', r"\\").replace('"', "\\\"");
        let escaped = escaped.replace('\n', r"\n").replace('\r', r"\r");
        self.put("\"").put(&escaped).put("\"")
    }

    /// Adds line breaks until the output is at the line of the original.
    pub(super) fn advance_to_line(&mut self, span: Span) -> &mut Self {
        while self.line < span.start_line.into() {
            self.put("\n").line += 1;
        }
        self
    }

    fn body(&mut self, statements: &[Stmt]) -> Result<&mut Self, Error> {
        self.depth += 1;
        for statement in statements {
            self.statement(statement)?;
        }
        self.depth -= 1;
        Ok(self)
    }

    /// A body whose output counts even after `extends`.
    fn body_with_output(&mut self, statements: &[Stmt]) -> Result<&mut Self, Error> {
        let was_silent = std::mem::take(&mut self.is_silent);
        self.body(statements)?.is_silent = was_silent;
        Ok(self)
    }

    /// A body whose output waits for the next `__close()`.
    fn captured(&mut self, statements: &[Stmt]) -> Result<&mut Self, Error> {
        self.put("{% do __open() %}{% with %}")
            .body_with_output(statements)?;
        Ok(self.put("{% endwith %}"))
    }

    fn plain_text(&mut self, part: &str) -> &mut Self {
        let lost = source::newline_lost_after_raw(self.text, part, self.options);
        let newline = self.options.newline_sequence.as_deref().unwrap_or("\n");
        match source::restore_escapes(&[lost, part].concat()).replace('\n', newline) {
            text if text.is_empty() => self,
            text => self.put("{% do __text(").quoted(&text).put(") %}"),
        }
    }

    fn emit(&mut self, expression: &Expr) {
        self.put("{% do __emit(").expression(expression).put(") %}");
    }

    fn statement(&mut self, statement: &Stmt) -> Result<&mut Self, Error> {
        Ok(match statement {
            Stmt::Template(template) => self.body(&template.children)?,
            Stmt::EmitRaw(_) | Stmt::EmitExpr(_) | Stmt::Include(_) if self.is_silent => self,
            Stmt::EmitRaw(raw) => self.plain_text(raw.raw),
            Stmt::EmitExpr(print) => {
                self.strings.are_literal = self.form == Form::Inline;
                self.advance_to_line(print.span()).emit(&print.expr);
                self.strings.are_literal = false;
                self
            }
            Stmt::ForLoop(each) => self.advance_to_line(each.span()).for_loop(each)?,
            Stmt::IfCond(choice) => self.put("{% if ").branches(choice)?,
            Stmt::WithBlock(with) => self.advance_to_line(with.span()).with_block(with)?,
            Stmt::Set(set) => self
                .advance_to_line(set.span())
                .assign(&set.target, Some(&set.expr)),
            Stmt::SetBlock(set) => {
                self.advance_to_line(set.span()).captured(&set.body)?;
                self.assign(&set.target, set.filter.as_ref())
            }
            Stmt::FilterBlock(block) => {
                self.captured(&block.body)?.emit(&block.filter);
                self
            }
            Stmt::Macro(definition) => self.define(definition)?,
            Stmt::AutoEscape(block) if is_off(&block.enabled) => self.body(&block.body)?,
            Stmt::CallBlock(block) => {
                self.put("{% call").parameters(&block.macro_decl);
                self.put(" (").expression(&block.call.expr).put("|callee)(");
                self.arguments(&block.call.args).put(") %}");
                self.defaults(&block.macro_decl);
                self.body_with_output(&block.macro_decl.body)?
                    .put("{% endcall %}")
            }
            Stmt::Do(effect) => {
                self.advance_to_line(effect.span()).put("{% do __check(");
                self.call(&effect.call).put(") %}")
            }
            Stmt::Continue(_) => self.put("{% continue %}"),
            Stmt::Break(_) => self.put("{% break %}"),
            other => self.composition(other)?,
        })
    }

    /// The statements that bring in other files.
    fn composition(&mut self, statement: &Stmt) -> Result<&mut Self, Error> {
        Ok(match statement {
            Stmt::Block(block) => {
                let required = if block.required { " required" } else { "" };
                self.put("{% block ").put(block.name).put(required);
                let body: &[_] = if block.required { &[] } else { &block.body };
                self.put(" %}")
                    .body_with_output(body)?
                    .put("{% endblock %}")
            }
            Stmt::Extends(extends) => {
                self.is_silent = true;
                self.advance_to_line(extends.span()).put("{% extends ");
                self.file(&extends.name).put("|load %}")
            }
            Stmt::Include(include) => {
                self.advance_to_line(include.span())
                    .mention_locals()
                    .put("{% include ");
                self.file(&include.name);
                self.put(&format!("|load({}) %}}", include.ignore_missing))
            }
            Stmt::Import(import) => {
                self.advance_to_line(import.span())
                    .put("{% do __open() %}{% import ");
                self.file(&import.expr).put("|load as ");
                self.target(&import.name).put(" %}{% do __close() %}")
            }
            Stmt::FromImport(import) => {
                self.advance_to_line(import.span())
                    .put("{% do __open() %}{% from ");
                self.file(&import.expr).put("|load import ");
                for (name, alias) in &import.names {
                    self.target(name).put(" as ");
                    self.target(alias.as_ref().unwrap_or(name)).put(",");
                }
                self.put(" %}{% do __close() %}")
            }
            _ => {
                let cause = "`autoescape true` is not supported; use the `escape` filter";
                return Err(Error::new(ErrorKind::SyntaxError, cause));
            }
        })
    }

    /// A macro keeps only the outer names that it mentions, and a file that it includes may read any.
    fn mention_locals(&mut self) -> &mut Self {
        let mut names: Vec<_> = self.locals.iter().map(String::as_str).collect();
        names.sort_unstable();
        let names = names.join(",");
        self.put("{% if false %}{% do __check([")
            .put(&names)
            .put("]) %}{% endif %}")
    }

    /// A macro that reads `varargs` or `kwargs` gets them as parameters, which its caller fills.
    fn define(&mut self, definition: &ast::Macro) -> Result<&mut Self, Error> {
        self.locals.insert(definition.name.into());
        let outer_locals = self.locals.clone();
        self.put("{% macro ")
            .put(definition.name)
            .parameters(definition);
        let (list_end, known) = (self.out.len() - 1, self.uses.variables.len());
        self.put(" %}").defaults(definition);
        self.body_with_output(&definition.body)?.locals = outer_locals;
        let mut read = self.uses.variables.split_off(known);
        for name in ["kwargs", "varargs"] {
            if read.extract_if(.., |it| it.name == name).count() > 0 {
                self.out.insert_str(list_end, &format!("{name}=none,"));
            }
        }
        self.uses.variables.extend(read);
        Ok(self.put("{% endmacro %}"))
    }

    fn for_loop(&mut self, each: &ast::ForLoop) -> Result<&mut Self, Error> {
        let outer_locals = self.locals.clone();
        self.put("{% for ").target(&each.target).put(" in ");
        let inner_locals = std::mem::replace(&mut self.locals, outer_locals.clone());
        self.expression(&each.iter).put("|iterate");
        self.locals = inner_locals;
        if let Some(condition) = &each.filter_expr {
            self.put(" if ").expression(condition).put("|truth");
        }
        self.put(if each.recursive {
            " recursive %}"
        } else {
            " %}"
        });
        self.body(&each.body)?.locals = outer_locals;
        if !each.else_body.is_empty() {
            self.put("{% else %}").body(&each.else_body)?;
        }
        Ok(self.put("{% endfor %}"))
    }

    fn branches(&mut self, mut choice: &ast::IfCond) -> Result<&mut Self, Error> {
        loop {
            self.expression(&choice.expr).put("|truth %}");
            self.body(&choice.true_body)?;
            match choice.false_body.as_slice() {
                [Stmt::IfCond(next)] => choice = next,
                last => return Ok(self.put("{% else %}").body(last)?.put("{% endif %}")),
            }
            self.put("{% elif ");
        }
    }

    fn with_block(&mut self, with: &ast::WithBlock) -> Result<&mut Self, Error> {
        self.put("{% with ");
        for (index, (target, value)) in with.assignments.iter().enumerate() {
            self.put(if index > 0 { "," } else { "" }).target(target);
            self.put("=").expression(value);
        }
        Ok(self.put(" %}").body(&with.body)?.put("{% endwith %}"))
    }

    /// With no value, assigns what was captured.
    fn assign(&mut self, target: &Expr, value: Option<&Expr>) -> &mut Self {
        if let Expr::GetAttr(field) = target {
            self.put("{% do __assign(").expression(&field.expr).put(",");
            self.quoted(field.name).put(",").operand(value);
            return self.put(") %}");
        }
        // The value may read the variable that the target is about to hide.
        let earlier_locals = self.locals.clone();
        self.put("{% set ").target(target).put("=");
        let later_locals = std::mem::replace(&mut self.locals, earlier_locals);
        self.operand(value).locals = later_locals;
        let unpacks = !matches!(target, Expr::Var(_));
        self.put(if unpacks { "|iterate %}" } else { " %}" })
    }

    /// An expression, or else what was captured.
    pub(super) fn operand(&mut self, expression: Option<&Expr>) -> &mut Self {
        match expression {
            Some(expression) => self.expression(expression),
            None => self.put("__close()"),
        }
    }

    fn target(&mut self, target: &Expr) -> &mut Self {
        match target {
            Expr::Var(variable) => {
                self.locals.insert(variable.id.into());
                self.put(variable.id)
            }
            Expr::List(targets) => {
                self.put("(");
                for target in &targets.items {
                    self.target(target).put(",");
                }
                self.put(")")
            }
            other => self.expression(other),
        }
    }

    fn parameters(&mut self, definition: &ast::Macro) -> &mut Self {
        self.put("(");
        for parameter in &definition.args {
            self.target(parameter).put(",");
        }
        self.put(")")
    }

    /// Defaults are set in the body, where one can read the parameters before it.
    fn defaults(&mut self, definition: &ast::Macro) {
        let required = definition.args.len() - definition.defaults.len();
        let optional = definition.args.iter().skip(required);
        for (parameter, default) in optional.zip(&definition.defaults) {
            self.put("{% if ").target(parameter).put("|is_missing %}");
            self.assign(parameter, Some(default)).put("{% endif %}");
        }
    }
}
