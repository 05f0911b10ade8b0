import type { Node } from "typescript/ast"
import * as Is from "typescript/ast/is"
import { type Symbol, SymbolFlags, TypeFormatFlags } from "typescript/sync"
import { checker, type Export, isModule, targetOf } from "./surface.ts"

/** Gives the name to print for one of the project's declarations. */
export type Naming = (symbol: Symbol) => string

const nodesOf = (symbol: Symbol): Array<Node> => symbol.declarations.flatMap((handle) => handle.resolve() ?? [])

const childrenOf = (node: Node): Array<Node> => {
  const children: Array<Node> = []
  node.forEachChild((child) => void children.push(child))
  return children
}

/** The project's own top-level declaration that a name refers to. */
const referentOf = (name: Node): Symbol | undefined => {
  const found = checker.getSymbolAtLocation(name)
  const symbol = found && targetOf(found)
  const kinds = SymbolFlags.BlockScopedVariable | SymbolFlags.Function | SymbolFlags.Class | SymbolFlags.Interface
  if (!symbol || isModule(symbol) || !(symbol.flags & (kinds | SymbolFlags.TypeAlias))) return undefined
  return symbol.declarations.some(({ path }) => path.includes("/node_modules/")) ? undefined : symbol
}

/** A node's text, with no import path or local alias, so that moving a declaration changes nothing. */
const textOf = (node: Node, nameOf: Naming): string => {
  if (Is.isImportTypeNode(node) && node.qualifier) {
    const module = /(\w+)\W*$/.exec(node.argument.getText())?.[1]
    const own = referentOf(node.qualifier)
    const given = node.typeArguments?.map((type) => textOf(type, nameOf)).join(", ")
    const name = own ? nameOf(own) : `${module}.${node.qualifier.getText()}`
    return `${node.isTypeOf ? "typeof " : ""}${name}${given ? `<${given}>` : ""}`
  }
  const isName = Is.isIdentifier(node) || Is.isQualifiedName(node) || Is.isPropertyAccessExpression(node)
  const own = isName ? referentOf(node) : undefined
  if (own) {
    // The compiler puts what a class extends in a constant of its own.
    const base = own.name.endsWith("_base") && nodesOf(own).find(Is.isVariableDeclaration)?.type
    return base && Is.isTypeReferenceNode(base) ? textOf(base, nameOf) : nameOf(own)
  }
  const { text } = node.getSourceFile()
  let [printed, at] = ["", node.getStart()]
  for (const child of childrenOf(node)) {
    printed += text.slice(at, child.getStart()).replace(/\/\*\*.*?\*\/\s*/gs, "") + textOf(child, nameOf)
    at = child.end
  }
  return printed + text.slice(at, node.end)
}

const hasQuery = (node: Node): boolean => Is.isTypeQueryNode(node) || childrenOf(node).some(hasQuery)

/** A symbol's declarations, without comments, and without a Schema of which only the type is exported. */
export const print = ({ isValue, name, symbol }: Omit<Export, "module">, nameOf: Naming): string =>
  nodesOf(symbol)
    .filter((node, _, all) => isValue || all.length === 1 || !Is.isVariableDeclaration(node))
    .map((node) => {
      // `typeof Event.Type` says nothing, and the Schema behind it is far longer than the type.
      if (Is.isTypeAliasDeclaration(node) && !node.typeParameters && hasQuery(node)) {
        const flags = TypeFormatFlags.NoTruncation | TypeFormatFlags.InTypeAlias
        return `type ${name} = ${checker.typeToString(checker.getDeclaredTypeOfSymbol(symbol), undefined, flags)}`
      }
      const text = textOf(node, nameOf).replace(nameOf(symbol), name)
      return Is.isVariableDeclaration(node) ? `const ${text}` : text.replace(/^(export )?(declare )?/, "")
    })
    .join("\n")
