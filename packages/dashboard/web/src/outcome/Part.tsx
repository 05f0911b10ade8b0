import type { ReactNode } from "react"

export const Part = ({ children, title }: { title: string; children: ReactNode }) => (
  <section className="card padded" aria-label={title}>
    <h2>{title}</h2>
    {children}
  </section>
)
