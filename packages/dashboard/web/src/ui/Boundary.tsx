import { Bug } from "lucide-react"
import { Component, type ReactNode } from "react"
import { Button } from "./Button.tsx"
import { Empty } from "./Notices.tsx"

/** Keeps a fault in one view from blanking the page. */
export class Boundary extends Component<{ children: ReactNode }, { fault: string | undefined }> {
  override state = { fault: undefined }

  static getDerivedStateFromError(error: unknown) {
    return { fault: String(error) }
  }

  override render() {
    if (this.state.fault === undefined) return this.props.children
    return (
      <Empty icon={Bug} title="This view could not be drawn">
        <p role="alert">{this.state.fault}</p>
        <Button label="Try again" onClick={() => this.setState({ fault: undefined })} />
      </Empty>
    )
  }
}
