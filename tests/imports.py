"""What each module of a package takes from the others, read from its source."""

import ast
from importlib.util import resolve_name


class Sources:
    def __init__(self, folder):
        self.top, self.trees, self.packages = folder.name, {}, set()
        for path in sorted(folder.rglob("*.py")):
            parts = path.relative_to(folder.parent).with_suffix("").parts
            if "examples" in parts:
                continue
            name = ".".join(parts).removesuffix(".__init__")
            self.trees[name] = ast.parse(path.read_text(encoding="utf-8"))
            if path.name == "__init__.py":
                self.packages.add(name)

    def imported(self, module):
        """Return the dotted name behind each name that any import statement binds."""
        package, names = module if module in self.packages else module.rpartition(".")[0], []
        for node in ast.walk(self.trees[module]):
            if isinstance(node, ast.Import):
                names += [(x.asname or x.name, x.name) for x in node.names]
            elif isinstance(node, ast.ImportFrom):
                source = resolve_name("." * node.level + (node.module or ""), package)
                names += [(x.asname or x.name, f"{source}.{x.name}") for x in node.names]
        return [(local, full) for local, full in names if full.split(".")[0] == self.top]

    def uses(self, module):
        """Return each (module, name) that a module uses. The name is "" for a module itself.

        Attributes of imported modules count, and so does ``importlib.import_module``.
        """
        imported = self.imported(module)
        roots = {self.top: self.top} if any(x == y for x, y in imported) else {}
        roots |= dict(imported)
        dotted = {full for _, full in imported}
        for node in ast.walk(self.trees[module]):
            if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name | ast.Attribute):
                root, _, rest = ast.unparse(node).partition(".")
                if roots.get(root) in self.trees:
                    dotted.add(f"{roots[root]}.{rest}")
            elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith("import_module"):
                dotted |= {getattr(node.args[0], "value", None)} & set(self.trees)
        return {self._split(name) for name in dotted} - {(self.top, ""), (self.top, "__version__")}

    def exported(self, package):
        for node in self.trees[package].body:
            if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__":
                return set(ast.literal_eval(node.value))
        return set()

    def _split(self, dotted):
        """The top package's own names are taken as those of the packages that they come from."""
        words = dotted.split(".")
        size = max(n for n in range(1, len(words) + 1) if ".".join(words[:n]) in self.trees)
        module, name = ".".join(words[:size]), "".join(words[size : size + 1])
        if module == self.top and (source := dict(self.imported(module)).get(name)):
            return self._split(source)
        return module, name
